"""A caption in an XMP document, as its description and as IPTC's alt text."""

from pikepdf.models.metadata import AltList, XmpDocument

from mscap_tf.errors import InputError

XmpDocument.register_xml_namespace("http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/", "Iptc4xmpCore")


def with_caption(content: bytes, text: str) -> bytes | None:
    """Fills the fields that are empty and keeps all else. None if neither is empty."""
    try:
        document = XmpDocument(content, overwrite_invalid_xml=False)
    except (SyntaxError, ValueError) as error:
        raise InputError("is damaged or is not XMP, so it was left as it is") from error
    # Both are language alternatives, but pikepdf knows that only of the first.
    fields = {"dc:description": text, "Iptc4xmpCore:AltTextAccessibility": AltList([text])}
    empty = [name for name in fields if not str(document.get(name) or "").strip()]
    for name in empty:
        document[name] = fields[name]
    return document.to_bytes() if empty else None
