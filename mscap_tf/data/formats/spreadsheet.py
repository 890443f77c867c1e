"""The cells of an .xlsx workbook."""

import io
import warnings
import zipfile
from pathlib import Path

from mscap_tf.data import limits
from mscap_tf.data.formats.delimited import Row
from mscap_tf.errors import InputError

WORD_TEXT = "word/document.xml"
_OTHER_DOCUMENTS = {
    WORD_TEXT: "a Word document",
    "ppt/presentation.xml": "a PowerPoint file",
    "content.xml": "an OpenDocument file",
    "META-INF/container.xml": "an EPUB book",
    "Index/Document.iwa": "a Pages or Numbers file",
}
_NOT_A_WORKBOOK = "is damaged or is not an .xlsx workbook: save it as CSV"


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def zip_members(data: bytes, path: Path) -> list[str]:
    """Returns the names in a workbook or other zipped document that is within the size limit."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        is_word = path.suffix.lower() == ".docx"
        cause = "is a damaged Word document" if is_word else _NOT_A_WORKBOOK
        raise InputError(f"{path}: {cause}") from error
    if sum(member.file_size for member in members) > limits.MAX_FILE_BYTES:
        raise InputError(f"{path}: unpacks to over the limit of {limits.MAX_FILE_BYTES:,} bytes")
    return [member.filename for member in members]


def read_sheets(data: bytes, path: Path) -> dict[str, list[Row]]:
    """Returns the rows of each visible sheet that has any. A formula gives its saved value."""
    for member in zip_members(data, path):
        if kind := _OTHER_DOCUMENTS.get(member):
            raise InputError(f"{path}: is {kind}: save it as plain text or CSV")
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets: dict[str, list[Row]] = {}
            cell_count = 0
            for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
                sheet.reset_dimensions()  # Some programs write wrong ones.
                for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                    cell_count += 1 + len(values)
                    if cell_count > limits.MAX_ITEMS:
                        raise InputError(
                            f"{path}: has over the limit of {limits.MAX_ITEMS:,} cells"
                        )
                    if any(value is not None for value in values):
                        cells = ["" if value is None else str(value) for value in values]
                        sheets.setdefault(sheet.title, []).append(Row(line, cells))
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its XML and zip readers raise.
        raise InputError(f"{path}: {_NOT_A_WORKBOOK}") from error
    return sheets
