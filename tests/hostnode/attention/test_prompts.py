import pytest

from stead.hostnode.attention.prompts import may_ask, question_in


@pytest.mark.parametrize(
    "question",
    [
        "Allow rm -rf build? (y/n)",
        "Do you want to continue? [Y/n]",
        "Proceed ([y]/n)?",
        "Overwrite [y/N]:",
        "Stage this hunk [y,n,q,a,d,e,?]?",
        "[sudo] password for me:",
        "Press ENTER to go on",
    ],
)
def test_the_last_line_counts_until_it_is_answered(question):
    assert may_ask(question) and question_in(["building", f"{question} ", ""]) == question
    assert question_in([f"{question} y", "done"]) == question_in([question, "done"]) == ""


def test_a_menu_leads_to_the_question_above_it():
    screen = ["Why?", "╭───╮", "│ Do you want to proceed? │", "│ ❯ 1. Yes │", "│   2. No │", "╰───╯", "Esc to cancel"]  # noqa: RUF001
    assert question_in(screen) == "Do you want to proceed?"
    assert question_in(["> why does it fail?", "● Shall I fix it?", "> yes", "● Done.", ">", "? for shortcuts"]) == ""


def test_only_after_a_bell_is_an_empty_line_of_input_passed_over():
    screen = ["Which name?", "╭───╮", "│ > │", "╰───╯"]
    assert (question_in(screen), question_in(screen, has_called=True)) == ("", "Which name?")
    assert question_in(["Which name?", "> this", ">"], has_called=True) == ""


@pytest.mark.parametrize("line", ["TOKEN=secret", "password: secret", "GET /a?key=secret", "?? new.py", "(3/10)", "$ "])
def test_nothing_else_is_taken_from_a_log(line):
    assert question_in([line]) == question_in([line], has_called=True) == ""


def test_a_question_is_short_and_cannot_steer_a_terminal():
    assert question_in(["x" * 10**5 + "\x1b\x9b\u202e ok?"]) == "x" * 296 + " ok?"
