"""The device side of bearing-edge: models, back ends and the daemon. Never imports torch."""

from typing import TYPE_CHECKING, Any

from edge.errors import BackendError, BundleError, EdgeError, InputError, SignalError

if TYPE_CHECKING:
    from edge.models.loading import load_model

__version__ = "0.1.0"
__all__ = ["BackendError", "BundleError", "EdgeError", "InputError", "SignalError", "load_model"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `edge --help` does not wait for numpy and ONNX.
    if name == "load_model":
        from edge.models.loading import load_model

        return load_model
    raise AttributeError(f"module 'edge' has no attribute {name!r}")
