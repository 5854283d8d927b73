find_shipped_files(*)
slicerMacroBuildScriptedModule(NAME LungNoduleSeg SCRIPTS ${scripts} RESOURCES ${resources})
