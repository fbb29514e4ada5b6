"""Whole commands, beside the notebook that they replace."""

from functools import partial

from benchmarks import inputs
from benchmarks.timing import call, command, faster, heading, row


def notebook():
    return command(inputs.NOTEBOOK, inputs.FULL_MONTH, "2024-06-30", inputs.WORK / "notebook")


def python_run(config):
    """A second call in one process, as in a notebook."""
    from pipeline.run import run

    run(config, date="2024-06-05")
    return partial(run, config, date="2024-06-12")


def outputs_with(config, has_report):
    from pipeline.outputs import RUN_OUTPUTS, write_outputs
    from pipeline.run import analyse

    result = analyse(config)
    outputs = {name: write for name, write in RUN_OUTPUTS.items() if has_report or name != "report"}
    return partial(write_outputs, result, result.config.output, outputs)


def main():
    heading("Whole jobs")
    run = "-m", "pipeline", "run"
    month, baseline = inputs.write_config("month", inputs.FULL_MONTH, "2024-06-30"), notebook()
    cold = command(*run, month, before=partial(inputs.clear, "month"))
    faster("`run`, full-size month, empty cache", cold, "notebook", baseline, "6x, less memory")
    warm = command(*run, month, "--date", "2024-06-18")
    faster("another window, warm cache", warm, "notebook", baseline, "10x")
    faster("`run()` again in the same process", call(python_run, month), "notebook", baseline)

    whole, bare = (call(outputs_with, month, has_report, repeats=5) for has_report in (True, False))
    added = f"{whole.seconds - bare.seconds:+.2f} s"
    row("outputs with the report", whole, f"without it: {bare}", added, "+0.5 s")

    small = inputs.write_config("small", inputs.JERSEY_CITY_2021, "2021-06-30")
    row(
        "`run`, Jersey City, empty cache",
        command(*run, small, before=partial(inputs.clear, "small")),
        "",
        "",
        "",
    )
    inspect = "-m", "pipeline", "inspect", inputs.FULL_MONTH, "--cache", inputs.WORK / "month/cache"
    row("`inspect`, full-size month, warm cache", command(*inspect), "", "", "")

    python = command("-c", "pass", repeats=11)
    bad = inputs.write_config("bad", "simulated", "2019-06-30", colour="red")
    for work, cost, target in (
        ("`--help`", command("-m", "pipeline", "--help", repeats=11), "+0.15 s"),
        ("a config error", command(*run, bad, status=2, repeats=11), "+0.4 s"),
    ):
        row(work, cost, f"bare Python: {python}", f"{cost.seconds - python.seconds:+.2f} s", target)
