"""Lets threadpoolctl see and limit einkern's threads."""

from . import _einkern


def register() -> None:
    """Does nothing unless threadpoolctl is installed, and recent enough to take new controllers."""
    try:
        from threadpoolctl import LibController, register
    except ImportError:
        return

    class EinkernController(LibController):  # type: ignore[misc]
        user_api = "einkern"
        internal_api = "einkern"
        filename_prefixes = ("_einkern",)
        check_symbols = ("PyInit__einkern",)

        def get_num_threads(self) -> int:
            return _einkern.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            _einkern.set_num_threads(num_threads)

        def get_version(self) -> str:
            return _einkern.version

    register(EinkernController)
