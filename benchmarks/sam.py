"""A neural rival for the click: Meta's Segment Anything 2.1 (Ravi et al. 2024), which outlines one slice from a point.

It needs `pip install ".[rival]"`, and downloads the model from Hugging Face on first use.
"""

import numpy as np
import torch
from torch.nn.functional import interpolate
from transformers import Sam2Model

from ctassist.inference.device import thread_count

NAME = "facebook/sam2.1-hiera-tiny"
SIZE = 1024
WINDOW_HU = (-1000, 300)
# Those of ImageNet, on which it was trained.
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


class Sam:
    def __init__(self) -> None:
        torch.set_num_threads(thread_count())
        self._model = Sam2Model.from_pretrained(NAME).eval()

    @torch.inference_mode()
    def outline(self, hu: np.ndarray, row: int, column: int) -> np.ndarray:
        """Gives the one of its three masks that it rates highest."""
        grey = torch.from_numpy(np.interp(hu, WINDOW_HU, (0, 1))).float()
        image = (interpolate(grey[None, None], (SIZE, SIZE), mode="bilinear") - MEAN) / DEVIATION
        point = torch.tensor([[[[(column + 0.5) / hu.shape[1], (row + 0.5) / hu.shape[0]]]]]) * SIZE
        answer = self._model(pixel_values=image, input_points=point, input_labels=torch.ones(1, 1, 1, dtype=torch.int))
        logits = answer.pred_masks[0, 0, answer.iou_scores[0, 0].argmax()]
        return np.asarray(interpolate(logits[None, None], hu.shape, mode="bilinear", antialias=True)[0, 0] > 0)
