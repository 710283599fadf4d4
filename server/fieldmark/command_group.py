"""The click group of `fieldmark` and `fieldmark_export`. It turns errors into messages."""

from typing import Any

import click

from fieldmark.errors import FieldmarkError, InvalidOption, missing_extra
from fieldmark_client import RequestError


class CommandGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InvalidOption as error:
            raise click.UsageError(str(error)) from error
        except (FieldmarkError, RequestError) as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            raise click.ClickException(missing_extra(error)) from error
        except BrokenPipeError:
            raise  # Click ends quietly, as `| head` expects.
        except OSError as error:
            raise click.ClickException(str(error)) from error
