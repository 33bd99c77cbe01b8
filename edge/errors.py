"""Every failure that a user can act on. Messages name the cause and the remedy."""


class EdgeError(Exception):
    """Commands print the message and exit with 1, without a traceback."""


class InputError(EdgeError, ValueError):
    """A config, recording, option or array is not what was asked for."""


class SignalError(InputError):
    """A window is flat or not finite, so no model may judge it."""


class BundleError(InputError):
    """A model bundle is missing, damaged or of a newer format."""


class BackendError(EdgeError, RuntimeError):
    """A back end cannot run this model on this device, or failed while running it."""
