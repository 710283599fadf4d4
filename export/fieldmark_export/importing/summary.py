"""Say in words what an import gives each of a graph's inputs."""

from collections.abc import Iterator

from fieldmark.engine.features.feeds import CountFeed, Feed, PixelFeed, TextFeed
from fieldmark_export.importing.editor import OWN_PREFIX
from fieldmark_export.importing.inputs import marks_padding
from fieldmark_export.importing.options import ImportOptions


def described_inputs(feeds: list[Feed], options: ImportOptions) -> list[str]:
    return [
        f'"{name.removeprefix(OWN_PREFIX)}" is given {what}.'
        for feed in feeds
        for name, what in inputs_of(feed, options)
        if name
    ]


def inputs_of(feed: Feed, options: ImportOptions) -> Iterator[tuple[str | None, str]]:
    match feed:
        case PixelFeed(frame=frame):
            how = f"resized to {frame.resized} and cropped" if frame.resized else "stretched"
            how += f" to {frame.height} by {frame.width}{', blue first' if options.bgr else ''}"
            mean, std = (
                ",".join(f"{value:.4g}" for value in values)
                for values in (options.mean or (0,), options.std or (1,))
            )
            yield feed.input, f"the avatar, {how}, with --mean {mean} and --std {std}"
        case CountFeed(fields=fields, is_required=is_required):
            need = "which an account must have" if is_required else "which may be absent"
            yield feed.input, f"{', '.join(fields)}, {need}"
        case TextFeed(fields=fields, tokens=None):
            yield feed.input, f"the text of {', '.join(fields)}"
        case TextFeed(fields=fields, tokens=tokens) if tokens:
            lengths = f"up to {tokens.max_tokens:,} token ids (--max-tokens)"
            padded = f", padded to {tokens.min_tokens}" if tokens.min_tokens > 1 else ""
            yield feed.input, f"{lengths} from the text of {', '.join(fields)}{padded}"
            marked = "padding" if marks_padding(tokens.mask_input or "") else "text"
            yield tokens.mask_input, f"a mask that is 1 for {marked}"
            yield tokens.type_input, "token types"
            yield tokens.position_input, "positions"
