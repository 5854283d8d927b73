"""Loading weights and running networks: ONNX Runtime on the CPU, PyTorch on a GPU.

Importing this package imports neither. `pipeline` and `export` need PyTorch.
"""

from ctassist.inference.device import Device, choose_device, describe_device, has_nvidia_driver
from ctassist.inference.runner import Runner
from ctassist.inference.weights import SHIPPED, Weights, cached_model, load_weights, save_weights
