"""The command line: options in, one call of a public function, and its result out."""

import atexit
import gc
import sys
import traceback
from typing import Any

import click

from jsdmcheck import __version__
from jsdmcheck.cli import fits, studies
from jsdmcheck.errors import KEPT, USE_LESS, EngineError, InputError
from jsdmcheck.progress import printable

BAD_INPUT, INTERNAL_ERROR, INTERRUPTED = 2, 3, 130


class _Commands(click.Group):
    """Gives each way of failing its own exit status, so that 1 always means a verdict."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit:
            raise
        except (InputError, OSError) as error:
            click.echo(printable(f"Error: {error}"), err=True)
            sys.exit(BAD_INPUT)
        except EngineError as error:
            click.echo(printable(f"{error.stderr}\nThe engine failed. {error}").strip(), err=True)
            sys.exit(1)
        except MemoryError:
            click.echo(f"Error: the memory ran out. {USE_LESS} {KEPT}", err=True)
            sys.exit(BAD_INPUT)
        except FloatingPointError as error:
            click.echo(f"NOT CONVERGED: {error}.", err=True)
            sys.exit(1)
        except KeyboardInterrupt:
            click.echo(f"\nInterrupted. {KEPT}", err=True)
            sys.exit(INTERRUPTED)
        except Exception:
            click.echo(printable(traceback.format_exc()), err=True)
            sys.exit(INTERNAL_ERROR)


@click.group(
    cls=_Commands,
    commands=[*studies.COMMANDS, *fits.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="jsdmcheck")
def main() -> None:
    """Can a joint species distribution model be trusted at your study design?

    \b
    Exit status: 0 DONE or success; 1 OPEN, a regression, or a fit that did not converge;
    2 bad input; 3 internal error; 130 interrupted.
    """
    # Importing, compiling and drawing make millions of objects that last. By default Python
    # searches them for cycles again and again, and once more at exit: a sixth of a small fit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
