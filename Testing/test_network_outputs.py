"""What the tests remember of a network is what it would give."""

from dataclasses import replace

import numpy as np

from ctassist.inference import SHIPPED, load_weights
from ctassist.inference.graph import Session, find_graph
from support.network_outputs import Outputs, RememberingSession


def test_other_weights_inputs_or_shapes_give_their_own_outputs():
    shipped = load_weights(SHIPPED / "upscale-x4.safetensors", "upscale-x4")
    halved = replace(shipped, tensors={key: tensor / 2 for key, tensor in shipped.tensors.items()})
    graph = find_graph("ctassist.superres.pipelines:InPlaneDetail", shipped)
    tiles = np.random.default_rng(0).normal(0, 100, (2, 1, 8, 8)).astype(np.float32)
    for weights in (shipped, halved):
        plain, remembering = Session(graph, weights, 1), RememberingSession(graph, weights, 1)
        for given in (tiles, tiles[::-1], tiles.reshape(1, 1, 16, 8)) * 2:
            (found,) = remembering.run(given)
            assert np.array_equal(found, plain.run(given)[0])
            found[:] = 0


def test_the_outputs_that_were_used_last_are_kept():
    outputs, computed = Outputs(kept_bytes=16), []
    for key in "abacab":
        outputs.get(key, lambda key=key: computed.append(key) or [np.zeros(1)])
    assert computed == list("abcb")
