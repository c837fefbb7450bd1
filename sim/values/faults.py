"""Why values cannot be computed."""

from warpsight.sim.errors import InputError


def no_rule(what: str, place: object) -> InputError:
    return InputError(f"Cannot compute {what} at {place}: Warpsight has no rule for its values.")
