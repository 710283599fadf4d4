"""Match a graph's inputs to an account's fields, and convert each feed to what its input takes."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import TensorProto

from fieldmark.common.errors import FieldmarkError, InvalidOption
from fieldmark.engine.features.feeds import (
    COUNT_NAMES,
    TEXT_NAMES,
    CountFeed,
    Feed,
    PixelFeed,
    TextFeed,
    Tokens,
)
from fieldmark.engine.features.pictures.decoding import Frame
from fieldmark_client import Account
from fieldmark_client.aliases import fields_for
from fieldmark_export.importing.editor import FLOATS, GraphEditor, Tensor, attribute
from fieldmark_export.importing.options import USUAL_MAX_TOKENS, ImportOptions

TOKENIZER_FILE = "tokenizer.json"
FIELDS = (*TEXT_NAMES, *COUNT_NAMES, "avatar")
USUAL_TEXT = ("description", "posts")
# What a token input's name holds, in the order in which models usually take them.
TOKEN_ROLES = {"ids": (), "mask": ("mask",), "type": ("type", "segment"), "position": ("pos",)}
MAX_SIDE, MAX_SCALING = 2048, 10


def feeds_for(editor: GraphEditor, options: ImportOptions) -> list[Feed]:
    reads = options.reads or ()
    for field in reads:
        if field not in FIELDS:
            raise InvalidOption(f"--reads has {field!r}; the fields are {', '.join(FIELDS)}")
    kinds: dict[str, list[Tensor]] = {"strings": [], "tokens": [], "counts": [], "pixels": []}
    for each in editor.inputs:
        kinds[kind_of(each, options)].append(each)
    strings, tokens, counts, pixels = kinds.values()
    if options.tokenizer and not tokens and not options.own_labels:
        raise mismatch(editor.inputs[0], "does not take token ids, so leave out --tokenizer")
    texts = [field for field in reads if field in TEXT_NAMES] if reads else None
    feeds: list[Feed] = [token_feed(editor, tokens, texts, options)] if tokens else []
    feeds += string_feeds(editor, strings, texts)
    feeds += count_feeds(editor, counts, [field for field in reads if field in COUNT_NAMES])
    feeds += [pixel_feed(editor, each, options) for each in pixels]
    used = {field for feed in feeds for field in fields_of(feed)}
    if unused := [field for field in reads if field not in used]:
        inputs = ", ".join(map(str, editor.inputs))
        raise FieldmarkError(f"no input can take {unused[0]}. The graph's inputs are {inputs}")
    return feeds


def fields_of(feed: Feed) -> Sequence[str]:
    return ["avatar"] if isinstance(feed, PixelFeed) else feed.fields


def kind_of(given: Tensor, options: ImportOptions) -> str:
    if not given.element or len(given.shape) not in (1, 2, 4):
        raise mismatch(given, "is not a batch of strings, token ids, numbers or pictures")
    if given.element == TensorProto.STRING:
        return "strings"
    if len(given.shape) == 4:
        return "pixels"
    may_be_tokens = given.element not in FLOATS or "mask" in given.name.lower()
    if not may_be_tokens or count_named(given):
        return "counts"
    if len(given.shape) == 1 and options.tokenizer:
        raise mismatch(given, "must take token ids as a matrix, with a row for each account")
    if not options.tokenizer and set(options.reads or ()).isdisjoint(COUNT_NAMES):
        raise mismatch(given, "takes counts, named by --reads, or token ids, given --tokenizer")
    return "tokens" if options.tokenizer else "counts"


def mismatch(given: Tensor, fault: str) -> FieldmarkError:
    return FieldmarkError(f"the graph's input {given} {fault}")


def string_feeds(editor: GraphEditor, inputs: list[Tensor], texts: list[str] | None) -> list[Feed]:
    """An input named as a field takes that. One other takes the rest, or several one each."""
    others = [each for each in inputs if each.name not in TEXT_NAMES]
    named = {each.name for each in inputs}
    rest = [field for field in (USUAL_TEXT if texts is None else texts) if field not in named]
    if others and (not rest or (len(others) > 1 and len(texts or ()) != len(inputs))):
        wanted = "some text fields" if len(others) == 1 else "a text field for each such input"
        raise mismatch(others[0], f"takes text; give --reads {wanted}: {', '.join(TEXT_NAMES)}")
    feeds: list[Feed] = []
    for each in inputs:
        if each.shape[1:] not in ((), (1,), (None,)):
            raise mismatch(each, "takes several strings an account; Fieldmark gives an input one")
        own = [each.name] if each not in others else rest if len(others) == 1 else [rest.pop(0)]
        # Python's lower case is scikit-learn's. ONNX Runtime's differs for İ and a final Σ.
        is_lowercase = editor.only_reaches(each.name, "StringNormalizer") and all(
            attribute(node, "case_change_action") == b"LOWER"
            for node in editor.nodes("StringNormalizer")
        )
        value = name = editor.replace_input(each, TensorProto.STRING)
        if len(each.shape) == 2:
            value = editor.before("Reshape", name, editor.constant([-1, 1]))
        editor.end_input(each, value)
        feeds.append(
            TextFeed.model_validate({"input": name, "fields": own, "is_lowercase": is_lowercase})
        )
    return feeds


def count_feeds(editor: GraphEditor, inputs: list[Tensor], counts: list[str]) -> list[Feed]:
    """An input that is named as a count takes that. The others take the rest, in order."""
    named = set(map(count_named, inputs))
    rest = [field for field in counts if field not in named]
    feeds: list[Feed] = []
    for each in inputs:
        width, own = (
            math.prod(size or len(rest) for size in each.shape[1:]),
            [count_named(each) or ""],
        )
        if not count_named(each):
            taken = len(rest) if each is inputs[-1] else width
            own, rest = rest[:taken], rest[taken:]
        if len(own) != width or not own:
            raise mismatch(
                each,
                f"takes {width or 'some'} numbers an account, and --reads gives it {len(own)}. "
                f"The counts are {', '.join(COUNT_NAMES)}",
            )
        is_required = each.element not in FLOATS or not editor.only_reaches(each.name, "Imputer")
        value = name = editor.replace_input(each, TensorProto.DOUBLE, width)
        if len(each.shape) == 1:
            value = editor.before("Reshape", name, editor.constant([-1]))
        editor.end_input(each, value)
        settings = {"input": name, "fields": own, "is_required": is_required}
        feeds.append(CountFeed.model_validate(settings))
    return feeds


def count_named(given: Tensor) -> str | None:
    """The count that an input is named for, by any of the names that files may give it."""
    fields = [field.name for field in fields_for(Account.DESCRIPTOR, given.name)]
    named = [name for name in COUNT_NAMES if name == given.name or [name] == fields]
    return named[0] if named and given.shape[1:] in ((), (1,)) else None


def marks_padding(mask: str) -> bool:
    """PyTorch's attention layers take a `key_padding_mask`, which is the opposite of the usual."""
    return "key_padding" in mask


def token_feed(
    editor: GraphEditor, inputs: list[Tensor], texts: list[str] | None, options: ImportOptions
) -> Feed:
    if texts == []:
        raise mismatch(inputs[0], f"takes text; give --reads some of {', '.join(TEXT_NAMES)}")
    names = {}
    for role, each in token_roles(inputs).items():
        names[role] = editor.replace_input(each, TensorProto.INT64, each.shape[1])
        is_inverted = role == "mask" and marks_padding(each.name)
        inverted = is_inverted and editor.before("Sub", editor.constant(1), names[role])
        editor.end_input(each, inverted or names[role])
    assert options.tokenizer
    most, pad_id = tokenizer_defaults(options.tokenizer)
    tokens = Tokens(
        tokenizer=TOKENIZER_FILE,
        max_tokens=(length := inputs[0].shape[1]) or options.max_tokens or most,
        pad_id=pad_id if options.pad_id is None else options.pad_id,
        min_tokens=length or 1,
        keeps_end=bool(options.keeps_end),
        **{f"{role}_input": name for role, name in names.items() if role != "ids"},
    )
    settings = {"input": names["ids"], "fields": texts or USUAL_TEXT, "tokens": tokens}
    return TextFeed.model_validate(settings)


def token_roles(inputs: list[Tensor]) -> dict[str, Tensor]:
    """Tell the inputs apart by their names, or else by their order."""
    roles: dict[str, Tensor] = {}
    for role, words in TOKEN_ROLES.items():
        for each in inputs:
            if each not in roles.values() and any(word in each.name.lower() for word in words):
                roles.setdefault(role, each)
    free = [role for role in TOKEN_ROLES if role not in roles]
    for each in [each for each in inputs if each not in roles.values()]:
        if not free or (free[0] != "ids" and each.name.endswith("input_ids")):
            raise mismatch(each, "is not a text's ids, mask, token types or positions")
        roles[free.pop(0)] = each
    if "ids" not in roles:
        raise mismatch(inputs[0], "has no input of token ids beside it")
    return roles


def tokenizer_defaults(path: Path) -> tuple[int, int]:
    """The most tokens that a tokenizer's file allows, and its padding's id."""
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises no narrower class.
        raise FieldmarkError(f"{path} is not a tokenizer.json: {error}") from error
    usual = (tokenizer.token_to_id(token) for token in ("[PAD]", "<pad>"))
    pad_id = (tokenizer.padding or {}).get("pad_id", next(filter(None, usual), 0))
    return (tokenizer.truncation or {}).get("max_length", USUAL_MAX_TOKENS), pad_id


def pixel_feed(editor: GraphEditor, given: Tensor, options: ImportOptions) -> Feed:
    if options.reads and "avatar" not in options.reads:
        raise mismatch(given, "takes a picture; give --reads avatar")
    _, *shape = given.shape
    is_channels_last = shape[2] in (1, 3) and shape[0] not in (1, 3)
    channels, *sides = (shape[2], *shape[:2]) if is_channels_last else shape
    if channels not in (1, 3, None):
        raise mismatch(given, "must have 1 or 3 channels, before or after its height and width")
    frame, channels = frame_for(given, sides, channels == 1, options), channels or 3
    value = name = editor.replace_input(
        given, TensorProto.UINT8, frame.height, frame.width, channels
    )
    if options.bgr and channels == 3:
        value = editor.before("Gather", value, editor.constant([2, 1, 0]), axis=3)
    if not is_channels_last:
        value = editor.before("Transpose", value, perm=[0, 3, 1, 2])
    if given.element in FLOATS:
        mean, std = options.mean or (0,), options.std or (1,)
        if {len(mean), len(std)} - {1, channels} or not all(std):
            raise mismatch(
                given, f"needs 1 or {channels} values of --mean and --std, and no std of 0"
            )
        if max(mean) > MAX_SCALING or min(std) > MAX_SCALING:
            raise mismatch(given, "is given pixels from 0 to 1, so divide --mean and --std by 255")
        value = editor.before("Cast", value, to=TensorProto.FLOAT)
        for operator, values in (("Sub", mean), ("Div", std)):
            scaled = np.multiply(values[::-1] if options.bgr else values, 255)
            by_channel = scaled if is_channels_last else scaled[:, None, None]
            value = editor.before(operator, value, editor.constant(by_channel, np.float32))
    elif options.mean and not options.own_labels:
        raise mismatch(given, "takes whole numbers from 0 to 255, so leave out --mean and --std")
    editor.end_input(given, value)
    return PixelFeed(input=name, frame=frame)


def frame_for(
    given: Tensor, sides: list[int | None], is_grey: bool, options: ImportOptions
) -> Frame:
    asked = (*options.size, *options.size)[:2] if options.size else (None, None)
    height, width = (own or size for own, size in zip(sides, asked, strict=True))
    if not (height and width):
        raise mismatch(given, "leaves the picture's size open; give --size, such as 224")
    if options.size and asked != (height, width):
        raise mismatch(given, f"takes pictures of {height} by {width}, so leave out --size")
    if not 0 < min(height, width) <= max(height, width) <= MAX_SIDE:
        raise mismatch(given, f"must have sides of 1 to {MAX_SIDE:,} pixels")
    if isinstance(options.resize, int) and not min(height, width) <= options.resize <= MAX_SIDE:
        resized = f"a shorter side of {options.resize}, from --resize or the export's files"
        raise mismatch(given, f"cannot be cropped to {height} by {width} out of {resized}")
    resample = Frame.resample if options.resample is None else options.resample
    return Frame(
        height, width, resample, options.resize, is_grey, rounds_margin=options.resample is None
    )
