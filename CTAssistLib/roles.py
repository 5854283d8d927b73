"""The names by which results refer to their CT and to what is drawn over it. Scenes store them, so none may change."""

NODULES_OF = "CTAssist.NodulesOf"
AXIS_OF = "CTAssist.Segmentation"
"""From a nodule's axis to its segmentation."""
OPTIC_PATHWAY_OF = "CTAssist.OpticPathwayOf"
PRVS_ON, MODELLED_ON, OTHERS_ON = "CTAssist.PrvsOn", "CTAssist.ModelledOn", "CTAssist.OthersOn"
OWNERS = (NODULES_OF, OPTIC_PATHWAY_OF, PRVS_ON, MODELLED_ON, OTHERS_ON, AXIS_OF)
"""Each leads from a result towards its CT."""

UNCERTAINTY = "CTAssist.Uncertainty"
"""From a segmentation to a volume that is only an overlay, and so is never offered as a CT."""
MR = "CTAssist.Mr"
"""From a segmentation to the MR that is registered to its CT."""
