"""Tokens that wait to be read, and TeX's ways of taking an argument from them."""

from collections.abc import Sequence

from slopecheck.verify.loading.tex.tokens import Token

Tokens = list[Token]


class Stream:
    def __init__(self) -> None:
        self.waiting: Tokens = []  # the next token is the last

    def push(self, tokens: Sequence[Token]) -> None:
        self.waiting += reversed(tokens)

    def peek(self) -> str:
        """The next token that is no space."""
        return next((token.text for token in reversed(self.waiting) if token.text != " "), "")

    def take(self) -> Tokens:
        while self.waiting and self.waiting[-1].text == " ":
            self.waiting.pop()
        return [self.waiting.pop()] if self.waiting else []

    def accept(self, text: str) -> bool:
        return self.peek() == text and bool(self.take())

    def until(self, closing: str) -> Tokens:
        """What stands before the next `closing` outside braces, which is taken too."""
        found, depth = [], 0
        while self.waiting and ((token := self.waiting.pop()).text != closing or depth > 0):
            depth += (token.text == "{") - (token.text == "}")
            found.append(token)
        return found

    def argument(self) -> Tokens:
        return self.until("}") if self.accept("{") else [] if self.peek() == "}" else self.take()

    def option(self) -> Tokens | None:
        return self.until("]") if self.accept("[") else None
