find_shipped_files(*)
slicerMacroBuildScriptedModule(NAME CTSuperRes SCRIPTS ${scripts} RESOURCES ${resources})
