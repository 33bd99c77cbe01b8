"""Every peer in every form. It needs the `bench` extra."""

from collections.abc import Iterator

from edge.arrays import Floats
from edge.bench.timing import Subject
from edge.models.bundle import Bundle


def peer_forms(bundle: Bundle, inputs: Floats, batch: int) -> Iterator[Subject]:
    from edge.bench.peer_graphs import peer_graphs
    from edge.bench.peers import onnxruntime_forms, openvino_forms
    from train.bench.pytorch import pytorch_forms

    graphs = list(peer_graphs(bundle.network("fp32"), inputs, batch))
    yield from pytorch_forms(bundle.network("fp32"), batch)
    yield from onnxruntime_forms(graphs)
    yield from openvino_forms(graphs)
