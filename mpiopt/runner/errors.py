"""What can go wrong around a run, as opposed to inside the compiler."""


class RunError(Exception):
    """A kernel cannot be built, launched or called as asked. `hint` says what to do about it."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint
