"""The `facts` folder of a warehouse, on this machine or in an object store, for `sync` to copy."""

import errno
import io
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Protocol
from urllib.parse import parse_qsl, quote, unquote

import pyarrow as pa
import pyarrow.fs

from ..exceptions import InputError, SystemFailure
from . import index, log
from .files import publishing, reading
from .integrity import size_of
from .store import Warehouse, check_format

_URL = re.compile(r"(?is)([a-z][a-z0-9+.-]+)://(.*)")
#: The settings in a URL's query that are no secret.
_PLAIN_SETTINGS = ("scheme", "region", "endpoint_override", "allow_bucket_creation")
_MARKER = "ulpmap.json"
# An object store has no index, so this file says which manifests it should have.
_MANIFEST_LIST = "derived/manifests.txt"
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


class FactFolder(Protocol):
    """Each path is relative to the warehouse, with forward slashes."""

    @property
    def name(self) -> str:
        """For messages. It never has credentials."""

    def sizes(self, folder: str) -> dict[str, int]:
        """The size of each file in a folder, by its name. A missing folder is empty."""

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Raises FileNotFoundError if the file is missing."""

    def write(self, path: str, content: IO[bytes], *, replace: bool = True) -> None: ...

    def stated_format(self) -> int:
        """As `Warehouse.stated_format`."""

    def create(self, needed_format: int) -> None:
        """As `Warehouse.create`."""

    def known_manifests(self) -> set[str]:
        """The names that `remember_manifests` has seen, by which a deleted one is noticed."""

    def remember_manifests(self) -> None: ...


def fact_folder(location: str | os.PathLike[str]) -> FactFolder:
    if not (text := os.fspath(location)):
        raise InputError("expected a folder or a URL; found empty text")
    url = _URL.fullmatch(text)
    if url and url[1].lower() != "file":
        return ObjectStore(text)
    return LocalFolder(Warehouse.at(unquote(url[2]) if url else text))


class LocalFolder:
    """Files are synced to disk and renamed into place, as by any other writer."""

    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse, self.name = warehouse, str(warehouse.root)
        self.stated_format, self.create = warehouse.stated_format, warehouse.create

    def sizes(self, folder: str) -> dict[str, int]:
        path = self.warehouse.root / folder
        if not path.exists():
            return {}
        with reading(path):
            return {file.name: size_of(file) for file in path.iterdir()}

    def open(self, path: str) -> IO[bytes]:
        return Path(self.warehouse.root, path).open("rb")

    def write(self, path: str, content: IO[bytes], *, replace: bool = True) -> None:
        with (
            publishing(self.warehouse.root / path, replace=replace) as draft,
            draft.open("wb") as file,
        ):
            shutil.copyfileobj(content, file)

    def known_manifests(self) -> set[str]:
        table = index.stored(self.warehouse)
        return set() if table is None else set(table["manifest"].to_pylist())

    def remember_manifests(self) -> None:
        index.update(self.warehouse)


class ObjectStore:
    """Any URL that `pyarrow.fs` knows, such as s3://bucket/prefix."""

    def __init__(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        credentials, _, rest = rest.rpartition("@")
        place, _, query = rest.partition("?")
        settings = (value for key, value in parse_qsl(query) if key not in _PLAIN_SETTINGS)
        secrets = [*filter(None, [credentials, *credentials.split(":"), *settings])]
        forms = {form for s in secrets for form in (s, unquote(s), quote(s, safe=""))}
        self._secrets = sorted(forms, key=len, reverse=True)
        self.name = f"{scheme}://{place}"
        try:
            self._files, root = pyarrow.fs.FileSystem.from_uri(url)
        except (ValueError, pa.ArrowNotImplementedError):  # The error quotes parts of the URL.
            raise InputError(
                f"cannot use {self.name}: expected a URL such as s3://BUCKET/FOLDER, with settings "
                f"that pyarrow.fs knows, and with any / or @ in credentials percent-encoded"
            ) from None
        except OSError as error:
            raise self._failure("reach", error) from None
        self._root = root.rstrip("/")

    def sizes(self, folder: str) -> dict[str, int]:
        selector = pyarrow.fs.FileSelector(f"{self._root}/{folder}", allow_not_found=True)
        with self._errors("list"):
            return {f.base_name: f.size for f in self._files.get_file_info(selector) if f.is_file}

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        try:
            with self._files.open_input_stream(f"{self._root}/{path}", compression=None) as file:
                yield file
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, "missing") from None
        except (OSError, pa.ArrowException) as error:
            raise self._failure(f"read {path} from", error) from None

    def write(self, path: str, content: IO[bytes], *, replace: bool = True) -> None:
        """An object appears only when it is whole. A store cannot be asked not to replace one."""
        with (
            self._errors(f"write {path} to"),
            self._files.open_output_stream(f"{self._root}/{path}", compression=None) as file,
        ):
            shutil.copyfileobj(content, file, 1 << 20)

    def stated_format(self) -> int:
        try:
            with self.open(_MARKER) as file:
                content = file.read()
        except FileNotFoundError:
            return 0
        with reading(f"{self.name}/{_MARKER}", "Delete it: each manifest states its format too"):
            found: int = json.loads(content)["format"]
            check_format(found, self.name)
        return found

    def create(self, needed_format: int) -> None:
        if self.stated_format() < needed_format:
            self.write(_MARKER, io.BytesIO(json.dumps({"format": needed_format}).encode() + b"\n"))

    def known_manifests(self) -> set[str]:
        try:
            with self.open(_MANIFEST_LIST) as file:
                return set(file.read().decode(errors="replace").splitlines())
        except FileNotFoundError:
            return set()

    def remember_manifests(self) -> None:
        known = self.known_manifests()
        if new := set(filter(log.is_manifest, self.sizes("facts/log"))) - known:
            self.write(_MANIFEST_LIST, io.BytesIO("\n".join(sorted(known | new)).encode()))

    @contextmanager
    def _errors(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise self._failure(doing, error) from None

    def _failure(self, doing: str, error: Exception) -> SystemFailure:
        text = str(error)
        for secret in (*self._secrets, *filter(None, map(os.environ.get, _SECRET_VARIABLES))):
            text = text.replace(secret, "***")
        return SystemFailure(f"cannot {doing} {self.name}: {text}")
