"""Each lint rule's severity, title, cause and fix. The command imports this, so it is light."""

from typing import Literal, NamedTuple


class Citation(NamedTuple):
    label: str
    url: str


class LintRule(NamedTuple):
    """A rule's cause and fix are sentences that hold for any of its findings."""

    severity: Literal["error", "warning", "info"]
    title: str
    cause: str
    fix: str
    citation: Citation | None = None


RULES = {
    "TRN001": LintRule(
        "warning",
        "Global cost function",
        "A term of the cost acts on most of the circuit's qubits, which can make gradients vanish "
        "exponentially with their number even in a shallow circuit.",
        "Use a cost that has the same minimum and only local terms.",
        Citation(
            "Cerezo et al., Nat. Commun. 12, 1791 (2021)",
            "https://doi.org/10.1038/s41467-021-21728-w",
        ),
    ),
    "TRN002": LintRule(
        "warning",
        "Exponentially large dynamical Lie algebra",
        "The gates generate a Lie algebra whose dimension grows exponentially with the qubits, so "
        "gradients vanish once the circuit is deep.",
        "Use few layers with a local cost, small initial angles, or gates that keep the problem's "
        "symmetries. `qassay analyze` measures the gradients at the present depth.",
        Citation(
            "Ragone et al., Nat. Commun. 15, 7172 (2024)",
            "https://doi.org/10.1038/s41467-024-49909-3",
        ),
    ),
    "TRN003": LintRule(
        "info",
        "Polynomial dynamical Lie algebra",
        "The gates generate a Lie algebra of polynomial dimension, so the circuit may be easy to "
        "simulate classically.",
        "Compare with a classical Lie-algebraic simulation as a baseline.",
        Citation("Goh et al., arXiv:2308.01432 (2023)", "https://arxiv.org/abs/2308.01432"),
    ),
    "TRN004": LintRule(
        "info",
        "Dead parameter",
        "None of a parameter's gates can change the cost, so training cannot move it.",
        "Check that the cost is the one that you train. Then remove the parameter, or move its "
        "gate.",
    ),
    "TRN005": LintRule(
        "info",
        "Redundant consecutive rotations",
        "Two rotations in a row act on one qubit about one axis, so only the sum of their angles "
        "matters.",
        "Merge the rotations, or turn one of them about another axis.",
    ),
    "TRN006": LintRule(
        "info",
        "Overparameterized circuit",
        "The circuit has at least as many weights as its Lie algebra has dimensions, so more "
        "layers add no new directions.",
        "Use fewer layers, if gates are costly.",
        Citation(
            "Larocca et al., Nat. Comput. Sci. 3, 542 (2023)",
            "https://doi.org/10.1038/s43588-023-00467-6",
        ),
    ),
    "TRN007": LintRule(
        "info",
        "No free parameters",
        "No gate of the circuit depends on a weight, so there is nothing to train.",
        "Lint the circuit before its parameters are bound.",
    ),
}

# `qsolve.lint` applies these. Each has a title, a cause and a fix.
_WORKFLOW_RULES = {
    "E001": (
        "No manifest",
        "The folder has no qsolve.yaml.",
        "Name the workflow's root, or run `qsolve init`.",
    ),
    "E002": (
        "Manifest or schema does not load",
        "The manifest or a schema has bad syntax, an unknown key or a path outside the folder.",
        "Change the key or line that the message names.",
    ),
    "E010": (
        "Symbolic link",
        "The folder holds a symbolic link, which a run does not follow.",
        "Replace the link with a copy of its target.",
    ),
    "E011": (
        "Workflow too large",
        "The folder holds over 500 files or 20 MiB.",
        "Move out what the message names. Call a virtual environment .venv.",
    ),
    "E012": (
        "File that holds secrets",
        "A file has a name that is used for keys or credentials.",
        "Remove the file from the folder.",
    ),
    "E013": (
        "Secret in a file",
        "A file holds what looks like a private key or an access token.",
        "Remove the secret, and revoke it if it was shared.",
    ),
    "E020": (
        "Invalid schema",
        "A schema is not valid draft-07, or a $ref leads nowhere or in a circle.",
        "Correct the keyword that the message names.",
    ),
    "E021": (
        "Forbidden schema keyword",
        "A schema uses a regular expression, or a $ref to another file.",
        "Check text in the workflow's __init__, and copy other schemas under definitions.",
    ),
    "E022": (
        "Schema too large",
        "A schema is over 256 KiB, or makes one value meet over 100,000 subschemas.",
        "Move long lists to a data file.",
    ),
    "E023": (
        "Invalid example",
        "An example is unreadable, is outside the folder, or breaks the input schema.",
        "Correct the example or its path.",
    ),
    "E024": (
        "No example",
        "The manifest's inputs.examples is empty.",
        "List an example input there.",
    ),
    "E025": (
        "Unbounded shots",
        "The parameter shots has no max, or one over 100,000.",
        "Set its max to 100,000 or less.",
    ),
    "E030": (
        "Entrypoint not found",
        "The entrypoint's module is missing, or does not itself define that name.",
        "Name the module, in the root or in src, that defines the class.",
    ),
    "E031": (
        "Python file does not parse",
        "A Python file has a syntax error, or is not UTF-8.",
        "Correct the line, or save the file as UTF-8.",
    ),
    "E040": (
        "Unavailable import",
        "The code imports a package that the sandbox does not offer.",
        "Do without the package, or copy it into src.",
    ),
    "W041": (
        "Risky import or call",
        "The code uses processes, sockets, pickles or dynamic evaluation.",
        "Do without it. The sandbox allows no processes or network.",
    ),
    "W042": (
        "Import only in the lock file",
        "The code imports a package that only requirements.lock provides.",
        "Have it installed where the runner is, since a run installs nothing.",
    ),
    "W043": (
        "Dynamic import",
        "The code imports a module by a call, which lint cannot check.",
        "Use an import statement.",
    ),
    "E050": (
        "No benchmark cases",
        "The workflow has no benchmarks/cases.yaml.",
        "Add that file, with at least one case.",
    ),
    "E051": ("Blank license", "The manifest's license is blank.", "Name a licence there."),
    "W051": (
        "No licence file",
        "The folder has no LICENSE, LICENSE.md, LICENSE.txt or COPYING.",
        "Add the licence's text in one of those files.",
    ),
    "E052": (
        "Malformed case file or hardware case",
        "The case file is not YAML, or a hardware case is malformed or has no IBM target.",
        "Correct the line. A hardware case needs a target such as ibm:ibm_fez.",
    ),
    "W052": (
        "Setting without effect",
        "The manifest sets targets.min_qubits_qpu, which has no effect.",
        "Remove that setting.",
    ),
    "E053": (
        "Too many hardware cases",
        "The case file has over 3 hardware cases.",
        "Keep at most 3.",
    ),
    "E054": (
        "Hardware cases without a device",
        "There are hardware cases, but the manifest's targets.qpu lacks ibm.",
        "Add ibm to targets.qpu.",
    ),
    "E055": (
        "Malformed case",
        "The case file is no mapping, its cases are malformed, or one has no input.",
        "Give each case a name, and an input or input_file.",
    ),
    "E056": (
        "Unusable input file",
        "A case's input_file is outside the folder, is unreadable, or holds no JSON object.",
        "Give a path from the workflow's root to a file with a JSON object.",
    ),
    "E057": ("Repeated case name", "Two cases share a name.", "Rename one of them."),
    "E058": (
        "Hardware target in an ordinary case",
        "An ordinary case has an ibm: target.",
        "Move it to hardware_cases, or use a fake: target.",
    ),
    "E059": (
        "Invalid case input",
        "A case's input breaks the input schema.",
        "Correct the input or the schema.",
    ),
    "W060": (
        "No README",
        "The folder has no README.md.",
        "Add one that says what the workflow solves.",
    ),
}
ALL_RULES = RULES | {
    code: LintRule("error" if code.startswith("E") else "warning", title, cause, fix)
    for code, (title, cause, fix) in _WORKFLOW_RULES.items()
}
