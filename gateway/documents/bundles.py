"""The YAML files of a folder or a zip archive, within one limit of size."""

import io
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from gateway.documents.document import check_size, read_bytes
from gateway.documents.problems import Problem, Unusable

MAX_FILES = 10_000

_ENTRY = b"PK\x01\x02"  # starts each record of an archive's directory
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def yaml_in_folder(folder: Path) -> dict[str, bytes]:
    paths = sorted(p for p in folder.rglob("*") if _is_yaml(p.relative_to(folder).as_posix()))
    _check_count(str(folder), len(paths))
    files, size = {}, 0
    for path in filter(Path.is_file, paths):
        files[str(path)] = data = read_bytes(path)
        size += len(data)
        check_size(str(folder), size)
    return files


def yaml_in_zip(name: str, data: bytes) -> dict[str, bytes]:
    _check_count(name, data.count(_ENTRY))
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if _is_yaml(member.filename)]
            check_size(name, sum(member.file_size for member in members))
            members.sort(key=lambda member: member.filename)
            return {f"{name}/{m.filename}": _inflate(archive, m) for m in members}
    except Unusable:
        raise
    except _DAMAGE as error:
        problem = Problem(name, f"not a readable zip file: {error}", "zip the folder again")
        raise Unusable(problem) from None


def _inflate(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # Only for these does `zipfile` stop at the size asked for, whatever the header claims.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("it is not compressed with deflate")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _is_yaml(relative: str) -> bool:
    path = PurePosixPath(relative)
    hidden = any(part.startswith(".") or part == "node_modules" for part in path.parts)
    return path.suffix.lower() in (".yaml", ".yml") and not hidden


def _check_count(name: str, count: int) -> None:
    if count > MAX_FILES:
        cause = f"it holds over {MAX_FILES:,} files"
        raise Unusable(Problem(name, cause, "give only the folder with the plan's YAML files"))
