slicerMacroBuildScriptedModule(
  NAME CTSuperRes
  SCRIPTS
    CTSuperRes.py
    CTSuperResLib/__init__.py
    CTSuperResLib/logic.py
    CTSuperResLib/panel.py
    CTSuperResLib/region.py
    CTSuperResLib/self_test.py
  RESOURCES
    Resources/Icons/CTSuperRes.png
  )
