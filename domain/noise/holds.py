"""What can end a hold before its time."""

from ..reasons import Reason
from ..sections import Section

# After a change in one of these sections, whatever is held for that reason is decided again.
RESTS_ON = {
    Reason.SILENCED: (Section.SILENCES, Section.OVERRIDES, Section.SETTINGS),
    Reason.INHIBITED: (Section.INHIBITIONS, Section.OVERRIDES),
    Reason.QUIET_HOURS: (Section.QUIET_HOURS, Section.OVERRIDES, Section.SETTINGS),
}
