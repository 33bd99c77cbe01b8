import subprocess
import sys
import threading
import time

import numpy as np
import onnx
import pytest
from llvmlite import binding

from edge.backends.native.kernel import write_kernel
from edge.backends.native.layout import Layout
from edge.backends.native.reading import UnsupportedGraph, read_chain
from edge.backends.native.runtime import NativeBackend
from edge.backends.native.targets import TARGETS, host_targets
from edge.backends.onnxruntime import OnnxRuntimeBackend
from edge.models.bundle import read_bundle
from tests.support.commands import program
from tests.support.int8_networks import RandomChain
from tests.support.signals import noise

SEEDS = range(40)
# Reads each array between two guard pages, so that a stray access kills the process.
HARNESS = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
void run_network(char *, char *, char *, char *, int64_t);
static char *guarded(size_t size) {
    size_t page = 65536, room = (size + page - 1) / page * page;
    char *memory = mmap(0, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + page, room, PROT_READ | PROT_WRITE);
    char *values = memory + page + room - size;
    return fread(values, 1, size, stdin) == size ? values : 0;
}
int main(int count, char **sizes) {
    char *arrays[4];
    for (int i = 0; i < 4; i++) arrays[i] = guarded(atol(sizes[i + 1]));
    run_network(arrays[0], arrays[1], arrays[2], arrays[3], atol(sizes[5]));
    return fwrite(arrays[3], 1, atol(sizes[4]), stdout) == 0;
}
"""
CROSS = {
    "neon-sdot": ("aarch64", "cortex-a78ae", "+dotprod", "sdot"),  # Jetson Orin
    "plain": ("aarch64", "cortex-a57", "", "smull"),
    "avx2": ("x86_64", "haswell", "", "vpmaddubsw"),
}


def machine_for(architecture, cpu, features):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(f"{architecture}-unknown-linux-gnu")
    return target.create_target_machine(cpu, features, opt=3, reloc="pic", codemodel="small")


def run_emulated(name, network, inputs, folder):
    architecture, cpu, features, instruction = CROSS[name]
    compiler, emulator = program(f"{architecture}-linux-gnu-gcc"), program(f"qemu-{architecture}")
    layout = Layout(read_chain(network), TARGETS[name])
    machine, code = machine_for(architecture, cpu, features), str(write_kernel(layout))
    assert name == "plain" or instruction in machine.emit_assembly(binding.parse_assembly(code))
    (folder / "kernel.o").write_bytes(machine.emit_object(binding.parse_assembly(code)))
    (folder / "main.c").write_text(HARNESS)
    subprocess.run([compiler, "-static", "main.c", "kernel.o", "-lm"], cwd=folder, check=True)
    outputs = np.zeros((len(inputs), layout.chain.output_size), np.float32)
    arrays = [each.tobytes() for each in (layout.constants, layout.scratch, inputs, outputs)]
    emulated_cpu = {"cortex-a78ae": "cortex-a76", "haswell": "Haswell"}.get(cpu, cpu)
    arguments = [
        emulator,
        "-cpu",
        emulated_cpu,
        "./a.out",
        *(str(len(each)) for each in arrays),
        str(len(inputs)),
    ]
    done = subprocess.run(
        arguments, input=b"".join(arrays), cwd=folder, capture_output=True, check=True
    )
    return np.frombuffer(done.stdout, np.float32).reshape(outputs.shape)


@pytest.mark.parametrize("target", host_targets(), ids=lambda target: target.name)
@pytest.mark.parametrize("seed", SEEDS)
def test_matches_the_integer_reference_bit_for_bit(seed, target):
    chain = RandomChain(seed)
    np.testing.assert_array_equal(
        NativeBackend(chain.onnx(), target).run(chain.inputs), chain.logits
    )


@pytest.mark.parametrize(
    ("name", "seed"),
    [(name, seed) for name in CROSS for seed in SEEDS[: 24 if name == "neon-sdot" else 5]],
)
def test_matches_the_integer_reference_under_qemu(name, seed, tmp_path):
    chain = RandomChain(seed)
    np.testing.assert_array_equal(
        run_emulated(name, chain.onnx(), chain.inputs, tmp_path), chain.logits
    )


@pytest.mark.parametrize("name", ["cnn1d", "fault-compact"])
def test_shipped_model_gives_the_same_answers_on_arm(name, tmp_path):
    bundle = read_bundle(name)
    network, windows = bundle.network("int8"), bundle.self_test_windows
    on_arm = run_emulated("neon-sdot", network, windows, tmp_path)
    np.testing.assert_allclose(on_arm, NativeBackend(network).run(windows), atol=1e-6)


def test_vnni_code_is_generated_on_any_host():
    layout = Layout(read_chain(RandomChain(0).onnx()), TARGETS["avx512-vnni"])
    module = binding.parse_assembly(str(write_kernel(layout)))
    assert "vpdpbusd" in machine_for("x86_64", "cascadelake", "").emit_assembly(module)


def test_the_integer_reference_is_what_onnx_means():
    errors = []
    for chain in map(RandomChain, SEEDS):
        error = OnnxRuntimeBackend(chain.onnx()).run(chain.inputs) - chain.logits
        errors.append(np.abs(error).max() / (np.abs(chain.logits).max() + 1e-6))
    assert np.median(errors) < 0.001
    assert max(errors) < 0.05


def test_softmax_is_exact_for_large_logits():
    for chain in map(RandomChain, SEEDS[:8]):
        exponentials = np.exp(chain.logits - chain.logits.max(axis=1, keepdims=True))
        expected = exponentials / exponentials.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(
            NativeBackend(chain.onnx(softmax=True)).run(chain.inputs), expected, atol=1e-6
        )


def edited_cnn1d(operator, nth=0, **attributes):
    model = onnx.load_model_from_string(read_bundle("cnn1d").network("int8"))
    node = [node for node in model.graph.node if node.op_type == operator][nth]
    kept = [each for each in node.attribute if each.name not in attributes]
    added = [
        onnx.helper.make_attribute(*each) for each in attributes.items() if each[1] is not None
    ]
    node.CopyFrom(
        onnx.NodeProto(
            op_type=operator, input=node.input, output=node.output, attribute=kept + added
        )
    )
    return model, node


def test_automatic_padding_equals_explicit_padding():
    model, _ = edited_cnn1d("Conv", pads=None, auto_pad="SAME_UPPER")
    inputs, original = noise(2, 1600), read_bundle("cnn1d").network("int8")
    np.testing.assert_array_equal(
        NativeBackend(model.SerializeToString()).run(inputs), NativeBackend(original).run(inputs)
    )


def test_a_dead_channel_keeps_its_bias():
    model, node = edited_cnn1d("Conv")
    weights = next(each for each in model.graph.node if each.output[0] == node.input[1])
    scales = next(each for each in model.graph.initializer if each.name == weights.input[1])
    scales.CopyFrom(
        onnx.numpy_helper.from_array(
            onnx.numpy_helper.to_array(scales) * np.float32(1e-9), scales.name
        )
    )
    stored = next(each for each in model.graph.node if each.output[0] == weights.input[0]).input[0]
    floats = next(each for each in model.graph.initializer if each.name == stored)
    floats.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(floats) * np.float32(1e-9), stored)
    )
    network, inputs = model.SerializeToString(), noise(1, 1600)
    first = read_chain(network).layers[0]
    original = read_chain(read_bundle("cnn1d").network("int8")).layers[0]
    np.testing.assert_allclose(
        first.bias * first.multiplier,
        original.bias * original.multiplier,
        atol=original.multiplier.max(),
    )
    assert np.isfinite(NativeBackend(network).run(inputs)).all()


@pytest.mark.parametrize(
    ("operator", "attributes", "named"),
    [
        ("Conv", {"dilations": [2]}, "dilation"),
        ("Conv", {"group": 2}, "grouped"),
        ("Conv", {"pads": [-4, 4]}, "negative"),
        ("MaxPool", {"kernel_shape": [5000]}, "larger than its input"),
        ("MaxPool", {"strides": [2]}, "do not fit"),
        ("Gemm", {"alpha": 2.0}, "Gemm"),
        ("Softmax", {"axis": 0}, "Softmax"),
    ],
)
def test_what_cannot_be_compiled_is_named(operator, attributes, named):
    model, _ = edited_cnn1d(operator, **attributes)
    with pytest.raises(UnsupportedGraph, match=named):
        NativeBackend(model.SerializeToString())


def test_a_float_graph_is_refused():
    with pytest.raises(UnsupportedGraph, match="not INT8"):
        NativeBackend(read_bundle("cnn1d").network("fp32"))


def test_other_threads_run_during_a_call():
    backend, inputs = NativeBackend(read_bundle("cnn1d").network("int8")), noise(4000, 1600)
    worker, interval_s = (
        threading.Thread(target=backend.run, args=(inputs,)),
        sys.getswitchinterval(),
    )
    sys.setswitchinterval(1000)  # Now only a call that lets go of the GIL gives this thread a turn.
    try:
        worker.start()
        time.sleep(0.001)
        ran_meanwhile = worker.is_alive()
    finally:
        sys.setswitchinterval(interval_s)
    worker.join()
    assert ran_meanwhile
