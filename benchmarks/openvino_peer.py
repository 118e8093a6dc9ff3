"""Encoding beside the fastest alternative: OpenVINO with NNCF's static int8, on the unchanged SigLIP.

Install those without their telemetry package: pip install --no-deps openvino nncf pydot pyparsing
"""

import sys
from collections.abc import Callable
from importlib.util import find_spec

import torch
from PIL import Image

import radvqa
from benchmarks.common import parser, seconds, table
from radvqa._util.parallel import map_threads
from radvqa.encoders.networks import image_network
from radvqa.encoders.presets import DEFAULT_SIZE, SIGLIP, choose_encoders
from radvqa.encoders.weights import Weights
from radvqa.images.decoding import decode, resized

IMAGES, CALIBRATION_IMAGES, ROUNDS = 48, 32, 3


def with_openvino(images: list[Image.Image]) -> Callable[[], object]:
    """At its quickest: a fixed batch of one, the throughput hint and an asynchronous queue."""
    import nncf
    import openvino

    inputs = [resized(image, DEFAULT_SIZE)[None].copy() for image in images]
    network = image_network(Weights.named(SIGLIP).folder(), DEFAULT_SIZE)
    converted = openvino.convert_model(torch.export.export(network, (torch.from_numpy(inputs[0]),)))
    converted.reshape(inputs[0].shape)
    samples = nncf.Dataset(inputs[:CALIBRATION_IMAGES])
    quantised = nncf.quantize(converted, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=CALIBRATION_IMAGES)
    queue = openvino.AsyncInferQueue(openvino.compile_model(quantised, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))

    def encode() -> None:
        for each in inputs:
            queue.start_async(each)
        queue.wait_all()

    return encode


def with_radvqa(images: list[Image.Image], preset: str, names: tuple[str, ...] = ()) -> Callable[[], object]:
    encoders = choose_encoders(names, preset)
    return lambda: list(map_threads(lambda image: [each.encode([image], alone=False) for each in encoders], images))


def main() -> None:
    if find_spec("openvino_telemetry"):
        sys.exit("Uninstall openvino-telemetry first, or OpenVINO reports its use.")
    examples = radvqa.read(parser(__doc__).parse_args().data / "vqa-med-2019").select("val")[1]
    images = [decode(path).image for path in sorted({each.image for each in examples})[:IMAGES]]
    entrants = {
        "OpenVINO int8, SigLIP alone": with_openvino(images),
        "radvqa, SigLIP alone": with_radvqa(images, "default", (SIGLIP,)),
        **{f"radvqa, `--preset {preset}`": with_radvqa(images, preset) for preset in ("default", "fast")},
    }
    rounds = [[seconds(encode) for encode in entrants.values()] for _ in range(ROUNDS)]
    quickest = [min(times) for times in zip(*rounds)]
    table(
        ("Encoding, without decoding", "Images/s", "Ratio"),
        [(name, IMAGES / taken, quickest[0] / taken) for name, taken in zip(entrants, quickest)],
    )


if __name__ == "__main__":
    main()
