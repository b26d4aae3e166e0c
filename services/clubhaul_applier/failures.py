"""Turn what was raised into a fault, by its type and by the API server's codes."""

import nats.errors

from clubhaul.errors import ClubhaulError, ConfigError, InputError, UnreachableError
from clubhaul.kube import KubeError, UnknownKindError
from clubhaul_applier.apply.sanitize import is_malformed
from clubhaul_applier.pivot.faults import Fault, FaultError, Reason

# Anything else that is raised is a defect of Clubhaul's.
EXPECTED = (ClubhaulError, nats.errors.Error, TimeoutError)


def fault_of(error: Exception, message: str = "") -> Fault:
    """Only a bundle's content raises InputError in the applier. What is not known blames the cluster."""
    if isinstance(error, nats.errors.Error | TimeoutError):
        message = f"NATS does not answer ({error or 'timed out'}). Check it with `clubhaul doctor`."
    return Fault(reason_of(error), message or str(error), refused=True)


def reason_of(error: Exception) -> Reason:
    match error:
        case FaultError():
            return error.reason
        case KubeError():
            return _refusal(error)
        case UnreachableError():
            return Reason.UNAVAILABLE
        case ConfigError():
            return Reason.INVALID_VALUES
        case InputError():
            return Reason.DOES_NOT_RENDER
    return Reason.UNAVAILABLE


def is_transient(error: KubeError) -> bool:
    """Whether a refusal is about the server's state or our credentials, and says nothing of the object."""
    return _refusal(error) in (Reason.UNAVAILABLE, Reason.FORBIDDEN)


def _refusal(error: KubeError) -> Reason:
    if isinstance(error, UnknownKindError):
        return Reason.MISSING_API
    # Validation names fields, and decoding gives a reason. A webhook or policy that denies an object does neither.
    invalid = (error.status == 422 and error.invalid_fields) or (error.status, error.reason) == (400, "BadRequest")
    # A value that the schema takes and the type does not, like a quantity, comes back as a bare 500.
    invalid = invalid or (error.status == 500 and "unable to convert unstructured object to" in error.said)
    if invalid or error.status == 413 or is_malformed(error):
        return Reason.INVALID_OBJECT
    by_status = {400: Reason.DENIED, 403: Reason.FORBIDDEN, 404: Reason.MISSING_OBJECT, 422: Reason.DENIED}
    return by_status.get(error.status, Reason.UNAVAILABLE)
