"""The error raised when an ambiguity in a table would change the result."""

from collections.abc import Mapping

from starmass.errors import InputError, MissingMassError

# The settings that hold (role, choice) pairs, with their options. Any other setting is a scalar.
PAIR_OPTIONS = {"roles": "--role", "units": "--unit"}
WEB_SETTINGS = ("rough_redshifts", "filament_frame", "fingers_of_god")


class Question(InputError):
    """An `InputError` that one setting answers. Its message names the choices and the option.

    Attributes
    ----------
    text : str
        The question alone, for a page that shows the choices itself.
    setting : str
        The field of `Settings` that answers it: "roles", "units", or a scalar such as "limits".
    role : str
        The role that it is about. `roles` and `units` take the pair (role, choice).
    choices : dict of str to str
        Each likely answer, with its meaning. An empty one leaves the role unfilled.
    """

    def __init__(self, text: str, setting: str, role: str, choices: Mapping[str, str]) -> None:
        super().__init__(text, setting, role, choices)
        self.text, self.setting, self.role, self.choices = text, setting, role, dict(choices)

    def __str__(self) -> str:
        prefix = f"{self.role}=" if self.setting in PAIR_OPTIONS else ""
        option = PAIR_OPTIONS.get(self.setting, f"--{self.setting.replace('_', '-')}")
        alternatives = []
        for choice, description in self.choices.items():
            argument = prefix + choice
            if not argument.translate(dict.fromkeys(b"=_.-")).isalnum():
                argument = f'"{argument}"'
            hint = f" ({description})" if description != choice else ""
            alternatives.append(f"{option} {argument}{hint}")
        # The Data page reads only the source, so other stages ask on the page that runs them.
        location = "in the dashboard" if self.setting in WEB_SETTINGS else "on the Data page"
        return f"{self.text} Answer {location}, or with {', or '.join(alternatives)}."


class MassQuestion(Question, MissingMassError):
    """A `MissingMassError` for a catalogue in which an unrecognised column may be the mass."""
