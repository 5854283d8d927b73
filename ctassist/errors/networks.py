"""The wording of refusals: weights, devices and training runs."""

from ctassist.wording import mark as _

MESSAGES = {
    "bad_weights": _("{path} is not a usable weights file: {reason}."),
    "broken_runtime": _(
        "ONNX Runtime cannot be loaded ({error}). On Windows, install Microsoft's latest Visual C++ Redistributable. "
        "Otherwise install onnxruntime again."
    ),
    "diverged": _("By step {step} the weights were no longer finite. Check the data, or try another seed."),
    "needs_training_packages": _('This needs {packages}. Install CTAssist with them: pip install ".[train]"'),
    "other_run": _("{path} belongs to a training run with other settings. Choose another output folder."),
}
REASONS = {
    "damaged": _("it is damaged or not CTAssist's"),
    "folder": _("it is a folder"),
    "newer": _("it needs a newer CTAssist"),
    "for_other_job": _("it is for '{found}', not '{wanted}'"),
    "other_preset": _("it has another preset or other parts than this run"),
    "no_click": _("its network takes no click"),
    "needs_torch": _("weights of its preset from an earlier CTAssist run only with PyTorch, which is not installed"),
    "not_optic": _("it is not optic-orbits.safetensors, optic-dsrf.safetensors or optic-contours.safetensors"),
    "no_dsrf": _("it holds no DSRF network"),
}
CPU_BECAUSE = {
    "memory": _("CPU, because the GPU ran out of memory"),
    "failure": _("CPU, because the GPU failed"),
    "differs": _("CPU, because the GPU gave other results"),
    "broken_torch": _("CPU, because PyTorch cannot be loaded"),
}
