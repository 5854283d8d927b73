slicerMacroBuildScriptedModule(
  NAME LungNoduleSeg
  SCRIPTS
    LungNoduleSeg.py
    LungNoduleSegLib/__init__.py
    LungNoduleSegLib/axis_lines.py
    LungNoduleSegLib/logic.py
    LungNoduleSegLib/panel.py
    LungNoduleSegLib/picker.py
    LungNoduleSegLib/records.py
    LungNoduleSegLib/self_test.py
    LungNoduleSegLib/store.py
    LungNoduleSegLib/table.py
  RESOURCES
    Resources/Icons/LungNoduleSeg.png
  )
