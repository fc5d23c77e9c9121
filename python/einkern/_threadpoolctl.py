"""Lets threadpoolctl see and limit the threads of the package and of the drop-in BLAS."""

import importlib

from . import _einkern


def register() -> None:
    """Does nothing unless threadpoolctl is installed, and recent enough to take new controllers."""
    try:
        from threadpoolctl import LibController, register
    except ImportError:
        return

    class Package(LibController):  # type: ignore[misc]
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

    class PackageAsBlas(Package):
        user_api = "blas"
        filename_prefixes = ("_blas_alias",)
        check_symbols = ("PyInit__blas_alias",)

    class DropIn(LibController):  # type: ignore[misc]
        user_api = "blas"
        internal_api = "einkern"
        filename_prefixes = ("libblas.so", "libblas64.so")
        check_symbols = ("einkern_blas_set_num_threads",)

        def get_num_threads(self) -> int:
            return int(self.dynlib.einkern_blas_get_num_threads())

        def set_num_threads(self, num_threads: int) -> None:
            self.dynlib.einkern_blas_set_num_threads(num_threads)

        def get_version(self) -> None:
            """It need not be the package's, and does not say."""

    importlib.import_module("._blas_alias", __package__)
    for controller in Package, PackageAsBlas, DropIn:
        register(controller)
