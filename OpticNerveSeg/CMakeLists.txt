find_shipped_files(*)
slicerMacroBuildScriptedModule(NAME OpticNerveSeg SCRIPTS ${scripts} RESOURCES ${resources})
