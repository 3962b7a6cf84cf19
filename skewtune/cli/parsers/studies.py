"""The parsers of the commands that read tables, and run and inspect studies."""

import argparse
from collections.abc import Callable

from skewtune.cli.parsers.common import (
    DATA_HELP,
    AddCommand,
    add_encoding,
    add_json,
    add_layout,
    add_trust,
    parse_names,
)


def add_commands(add_command: AddCommand) -> None:
    tune = add_command("tune", "search one model on one table, and save the best")
    tune.add_argument("data", metavar="DATA", help=DATA_HELP)
    tune.add_argument("--model", help="scl (default), dfsvm, auto, smote+svm, ... or module:name")
    tune.add_argument(
        "--searcher",
        help="portfolio (initial configs, then TPE; the default where the model has any), tpe, "
        "transfer, grid, random, ga, gp, an Optuna sampler or module:Class",
    )
    _add_table_options(tune)
    _add_search_options(tune)
    _add_threshold_options(tune)
    _add_execution_options(tune, is_new_study=True)

    data = add_command("data", "show how a table is read, or list the catalogue")
    data.add_argument("data", metavar="DATA", nargs="?", help=DATA_HELP)
    _add_table_options(data)
    add_json(data)

    compare = add_command("compare", "compare searchers or models on equal terms")
    compare.add_argument("data", metavar="DATA", nargs="*", help=DATA_HELP + ", or suite:NAME")
    compare.add_argument(
        "--replay",
        metavar="DIR",
        help="look scores up in a table from `tabulate`; --workers N then simulates that many",
    )
    _add_list_options(compare)
    _add_table_options(compare)
    _add_search_options(compare)
    _add_threshold_options(compare)
    _add_execution_options(compare, is_new_study=True)

    tabulate = add_command("tabulate", "train a fixed design of configs, for `compare --replay`")
    add = tabulate.add_argument
    add("data", metavar="DATA", nargs="+", help=DATA_HELP + ", or suite:NAME")
    add("--models", type=parse_names, metavar="A,B", help="(default: scl)")
    add("--trials", type=int, metavar="N", help="configs in the design (default: 32)")
    add("--seeds", type=int, metavar="N", help="times that each is trained (default: 3)")
    add("--folds", type=int, metavar="N", help="outer folds (default: 3)")
    add("--protocol", choices=["nested", "holdout", "paper-scl"], help="(default: nested)")
    add("--metric", help="(default: roc_auc; a replay may use another)")
    add("--scheduler", help="also record the intermediate scores that this scheduler reads")
    _add_space_options(add)
    _add_table_options(tabulate)
    _add_execution_options(tabulate, is_new_study=True)

    run = add_command("run", "run the study that a YAML file describes")
    run.add_argument("file", metavar="STUDY.yaml")
    _add_data_path(run)
    _add_budget_options(run)
    _add_execution_options(run, is_new_study=True)

    reproduce = add_command("reproduce", "run one of the papers' experiments, or list them")
    reproduce.add_argument("name", metavar="NAME", nargs="?")
    reproduce.add_argument("--quick", action="store_true", help="a stated smaller budget")
    reproduce.add_argument(
        "--datasets", type=parse_names, metavar="A,B", help="only these of its datasets"
    )
    reproduce.add_argument("--protocol", help="only this one of its protocols")
    reproduce.add_argument("--seeds", type=int, metavar="N", help="run with the seeds 0 to N-1")
    reproduce.add_argument(
        "--replay",
        metavar="DIR",
        help="look scores up in a table from `tabulate --preset paper`, under that one's protocol",
    )
    _add_budget_options(reproduce)
    _add_execution_options(reproduce, is_new_study=True)

    resume = add_command("resume", "continue a stopped study, or extend a finished one")
    resume.add_argument("directory", metavar="DIR")
    resume.add_argument("--datasets", type=parse_names, metavar="A,B", help="datasets to add")
    resume.add_argument("--retry-failed", action="store_true", help="run failed trials again")
    _add_data_path(resume)
    _add_list_options(resume)
    _add_table_options(resume)
    _add_budget_options(resume)
    _add_execution_options(resume, is_new_study=False)
    resume.add_argument(
        "--dry-run", action="store_true", help="print the remaining work and its cost, and stop"
    )

    _add_refit_options(
        add_command("refit", "make a new model from a finished study, without searching")
    )

    status = add_command("status", "show a study's progress, failures and time left")
    status.add_argument("directory", metavar="DIR")
    add_json(status)

    report = add_command("report", "write a study's report and tables again, finished or not")
    report.add_argument("directory", metavar="DIR")

    ui = add_command("ui", "open a study in MLflow, on this machine only")
    ui.add_argument("directory", metavar="DIR")
    ui.add_argument("--port", type=int, default=5000, help="(default: 5000)")


def _add_refit_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("study", metavar="DIR", help="a study directory, or one of the models in it")
    add(
        "data",
        metavar="DATA",
        nargs="*",
        help="train the chosen configs on exactly these files, stacked: name the study's own file "
        "too, to keep its rows (default: the same model, at another goal)",
    )
    add("--out", metavar="DIR", help="a new directory (default: studies/NAME-refit)")
    add("--positive", metavar="LABEL", help="the class to find (default: the study's)")
    add_encoding(command)
    add_trust(command)
    _add_threshold_options(command, default="the study's goal")
    _add_execution_options(command, is_new_study=False)


def _add_data_path(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--data-path",
        action="append",
        default=[],
        metavar="PATH",
        help="a data file that has moved, or a directory that has it",
    )


def _add_list_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--models", type=parse_names, metavar="A,B", help="such as scl,dfsvm,smote+svm"
    )
    command.add_argument(
        "--searchers", type=parse_names, metavar="A,B", help="such as tpe,grid,random,ga,tpe/asha"
    )
    command.add_argument("--seeds", type=int, metavar="N", help="run with the seeds 0 to N-1")


def _add_table_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("the table").add_argument
    add("--target", metavar="COLUMN", help="the labels (default: the last column)")
    add("--positive", metavar="LABEL", help="the class to find (default: the rarer of two)")
    add("--ignore", type=parse_names, action="extend", metavar="A,B", help="columns to leave out")
    add(
        "--categorical",
        type=parse_names,
        action="extend",
        metavar="A,B",
        help="numbers that are codes",
    )
    add("--text", type=parse_names, action="extend", metavar="A,B", help="columns of free text")
    add(
        "--missing",
        action="append",
        metavar="COLUMN=-999",
        help="a value that means missing; `COLUMN=` keeps -999 and the like as numbers",
    )
    add("--group", metavar="COLUMN", help="rows that share it stay on one side of every split")
    add("--time", metavar="COLUMN", help="every split trains on earlier rows")
    add(
        "--split",
        choices=["auto", "random"],
        help="(default: auto, which finds a --group or a --time where a random split would leak)",
    )
    add(
        "--prevalence",
        type=float,
        metavar="0.02",
        help="the share of positives among new rows, if the table was down-sampled",
    )
    add("--weight", metavar="COLUMN", help="how much each row counts, in training and in scores")
    add("--fold-column", metavar="COLUMN", help="each row's test fold, in place of random ones")
    add("--test", metavar="FILE", help="test on this file in place of a split")
    add_layout(command)


def _add_budget_options(command: argparse._ActionsContainer) -> None:
    command.add_argument("--trials", type=int, metavar="N", help="for each search")
    command.add_argument("--time-budget", metavar="10m", help="for the whole study")


def _add_search_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("the search")
    add = group.add_argument
    _add_budget_options(group)
    add(
        "--metric",
        help="roc_auc (default), average_precision, g_mean, f1, balanced_accuracy, mcc, accuracy, "
        "log_loss, a scikit-learn scorer's name, or module:function",
    )
    add(
        "--protocol",
        choices=["nested", "holdout", "paper-scl", "paper-dfsvm"],
        help="(default: nested, or holdout when even the rarest class is large)",
    )
    add("--folds", type=int, metavar="N", help="outer folds of the nested protocol (default: 5)")
    _add_space_options(add)
    add("--learn-from", action="append", metavar="DIR", help="an earlier study, for `transfer`")
    add("--patience", type=int, metavar="N", help="end a search after N trials with no gain")
    add("--in-flight", type=int, metavar="N", help="maximum pending trials of a search")
    add(
        "--scheduler",
        help="how losing trials are stopped: none, halving, asha, hyperband, median, racing or "
        "module:Class. One searcher takes its own as tpe/asha",
    )
    add("--halving", action=argparse.BooleanOptionalAction, help="where no scheduler is named")
    add(
        "--objectives",
        type=parse_names,
        metavar="A,B",
        help="the metric, then member_steps, seconds or another metric, for a Pareto front",
    )
    add("--ensemble", action=argparse.BooleanOptionalAction, help="average the best configs")
    add("--bagging", action=argparse.BooleanOptionalAction, help="keep fold models; do not refit")
    add("--seed", type=int, help="(default: 0)")


def _add_space_options(add: Callable[..., object]) -> None:
    add(
        "--preset",
        choices=["default", "paper", "tau", "wide"],
        help="the settings and the search space",
    )
    add(
        "--set",
        action="append",
        metavar="NAME=VALUE",
        help="fix a parameter (epochs=200) or give its range ('tau=log(0.01,1)')",
    )


def _add_threshold_options(
    command: argparse.ArgumentParser, default: str = "it serves the metric"
) -> None:
    add = command.add_argument_group(f"the threshold (default: {default})").add_argument
    add("--top", metavar="5%", help="flag this share of rows, or this many of a table as large")
    add("--min-recall", type=float, metavar="0.9", help="find at least this share of positives")
    add("--min-precision", type=float, metavar="0.5", help="at least this share of alarms is right")
    add("--cost-ratio", type=float, metavar="10", help="a miss costs this many false alarms")


def _add_execution_options(command: argparse.ArgumentParser, is_new_study: bool) -> None:
    group = command.add_argument_group("execution")
    add = group.add_argument
    add("--workers", type=int, metavar="N", help="at most this many; 0 runs it in this process")
    add("--cpus-per-trial", type=float, metavar="1", help="for each worker")
    add("--gpus-per-trial", type=float, metavar="0.25", help="a share of a GPU (default: none)")
    add("--trial-timeout", metavar="1h", help="fail a trial that takes longer")
    add("--address", metavar="RAY", help="a Ray cluster, or auto (default: an embedded one)")
    add("--tracking-uri", metavar="URI", help="an MLflow server (default: a local database)")
    add("--storage-uri", metavar="URI", help="copy the finished study there")
    if is_new_study:
        add("--out", metavar="DIR", help="a new directory (default: studies/NAME)")
        add("--dry-run", action="store_true", help="print the plan and its rough cost, and stop")
    add_json(command)
