from enum import StrEnum


class Mode(StrEnum):
    """Observe decides and reports, and changes nothing."""

    ACTIVE = "Active"
    OBSERVE = "Observe"
