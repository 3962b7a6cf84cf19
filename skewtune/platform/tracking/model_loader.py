"""The loader module that is copied into each logged model. It extracts the model's code."""

import sys
import zipfile
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from mlflow.exceptions import MlflowException

# As a directory, the code would be hundreds of uploads for each model.
CODE = "code.zip"


def _load_pyfunc(path: str) -> Any:
    """`path` is the `.skewtune` file, in the model's `data` directory."""
    _extract_code((Path(path).parents[1] / "code" / CODE).read_bytes())
    from skewtune.errors import InputError
    from skewtune.models import saved

    class InvalidRowsError(MlflowException, InputError):
        """MLflow's server hides the message of any other error, and this one names the cause."""

    model = saved._load_pyfunc(path)

    def predict(data: Any, params: Any = None) -> Any:
        try:
            return model.predict(data, params)
        except InputError as error:
            raise InvalidRowsError.invalid_parameter_value(str(error)) from None

    return SimpleNamespace(predict=predict)


@cache
def _extract_code(content: bytes) -> TemporaryDirectory:
    """The cache keeps the directory until the process ends."""
    directory = TemporaryDirectory(prefix="skewtune-")
    with zipfile.ZipFile(BytesIO(content)) as code:
        code.extractall(directory.name)
    # An imported skewtune must keep priority, since its worker processes import it too.
    sys.path.insert(len(sys.path) if "skewtune" in sys.modules else 0, directory.name)
    return directory
