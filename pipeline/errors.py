"""Failures that users can act on. Each message names the cause and the fix."""


class PipelineError(Exception):
    """Shown without a traceback; `exit_status` follows sysexits.h."""

    exit_status = 1


class ConfigError(PipelineError):
    """A bad command or config."""

    exit_status = 2


class DataError(PipelineError):
    """Input that cannot give a right answer."""

    exit_status = 65


class NotCovered(DataError):
    """The trips do not cover the window."""


class TryLater(PipelineError):
    """The same command may work later."""

    exit_status = 75


class NotPublished(TryLater):
    """The operator has not published a month yet."""


class NetworkDown(TryLater):
    """The operator's server did not answer, and the cache lacks what is needed."""
