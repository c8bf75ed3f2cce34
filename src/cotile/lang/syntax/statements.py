"""The grammar of statements and functions. Each function's docstring is its rule."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import Findings, Refusal, counted, refuse
from ..text.tokens import Token
from . import declarations, loops, tiles
from . import nodes as n
from .cursor import Cursor
from .expressions import angled, arguments, expression, parenthesised, string

_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")
_ATTRIBUTES: dict[str, type[n.Modified]] = {
    "launch_bounds": n.Parallel,
    "maxnreg": n.Parallel,
    "schedule": n.Mma,
}
_FROM_C = {
    "for": "write 'foreach i in [n]'",
    "do": "write 'while (condition)'",
    "switch": "write a chain of 'if' and 'else if'",
    "const": "remove it: an 'int' is immutable unless it is 'mutable'",
    "auto": "remove it: 'name = value;' declares a name",
}


def parse_function(tokens: list[Token], findings: Findings) -> n.Function | None:
    """type-spec name "(" parameter,* ")" block. None if it has a syntax error."""
    p, errors = Cursor(tokens, findings), findings.error_count
    try:
        result = declarations.type_spec(p, "void", "auto")
        name = p.name("the function's name")
        params = p.enclosed("()", declarations.parameter)
        function = n.Function(name, result, params, _block(p))
    except Refusal as refusal:
        findings.add(refusal.diagnostic)
        return None
    return function if findings.error_count == errors and not findings.is_full else None


def _block(p: Cursor) -> n.Block:
    """ "{" statement* "}" """
    block = n.Block(p.expect("{", "a body stands between '{' and '}'"), [])
    while not p.accept("}"):
        if p.findings.is_full:
            raise Refusal
        if p.token.kind == "end":
            refuse(block, "syntax", "this '{' is not closed", "add the missing '}'")
        start, depth = p.index, p.depth
        try:
            block.statements.append(_statement(p))
        except Refusal as refusal:
            p.findings.add(refusal.diagnostic)
            p.depth = depth
            _skip_statement(p, start)
    return block


def _skip_statement(p: Cursor, start: int) -> None:
    """Go on after the statement that begins at `start` and has an error."""
    failed, braces, parentheses = p.index, 0, 0
    p.seek(start)
    while p.token.kind != "end" and (braces or p.token.text != "}"):
        text = p.advance().text
        braces += (text == "{") - (text == "}")
        parentheses += (text == "(") - (text == ")")
        ends = (
            text in (";", "}")
            if p.token.starts_line
            else text == ";" and parentheses <= 0
        )
        if ends and not braces and p.index >= failed and p.token.text != "else":
            return
    if p.token.kind == "end":
        raise Refusal


def _statement(p: Cursor) -> n.Stmt:
    p.descend()
    text = p.token.text
    if p.token.kind == "pragma":
        result: n.Stmt = n.Intrinsic(p.advance())
    elif text in declarations.STARTS:
        result = declarations.declaration(p)
    elif text in _RULES and p.peek() not in _ASSIGNMENTS:
        result = _RULES[text](p)
    elif text in _FROM_C and p.peek() not in _ASSIGNMENTS:
        refuse(p.token, "syntax", f"a kernel has no '{text}'", _FROM_C[text])
    else:
        result = _simple(p)
    p.depth -= 1
    return result


def _ended(p: Cursor, statement: n.Stmt) -> n.Stmt:
    p.expect(";")
    return statement


def _simple(p: Cursor) -> n.Stmt:
    """name ":" value ";" | name "=" (copy | mma) | expression (assign value)? ";" """
    if p.at_name and p.peek() == ":":
        name, _ = p.advance(), p.advance()
        return _ended(p, n.TupleDecl(name, True, None, declarations.initialiser(p)))
    if p.at_name and p.peek() == "=" and p.peek(2) in ("dma", "tma", "mma"):
        name, _ = p.advance(), p.advance()
        return tiles.mma(p, name) if p.token.text == "mma" else tiles.copy(p, name)
    target = expression(p)
    if p.token.text in _ASSIGNMENTS:
        return _ended(p, n.Assign(p.advance(), target, declarations.initialiser(p)))
    p.expect(";")
    if not isinstance(target, n.Call | n.ForeignCall | n.Increment):
        hint = "assign it to a name, or remove it"
        refuse(target, "syntax", "this expression is not a statement", hint)
    return n.Evaluate(target.at, target)


def _attributed(p: Cursor) -> n.Stmt:
    """ "[[" name "(" list ")" "]]" statement"""
    p.advance()
    p.expect("[", "an attribute stands between '[[' and ']]'")
    name = p.one_of(_ATTRIBUTES, "an attribute")
    attribute = n.Modifier(name, arguments(p))
    p.expect("]")
    p.expect("]")
    statement = _statement(p)
    if not isinstance(statement, _ATTRIBUTES[name.text]):
        wanted = "an mma" if name.text == "schedule" else "a launch's 'parallel'"
        message = f"{name!r} does not apply to this statement"
        refuse(name, "misplaced", message, f"put it just before {wanted}")
    statement.modifiers.append(attribute)
    return statement


def _parallel(p: Cursor) -> n.Stmt:
    """ "parallel" ".async"? ("<" name ">")? level,+ statement"""
    mark = p.advance()
    modifiers = tiles.modifiers(p, {"async": False}, "parallel")
    if p.token.text == "<":
        modifiers.append(
            n.Modifier(p.advance().respelled("name", "stream"), [angled(p)])
        )
        p.expect(">")
    levels, depth = p.commas(loops.parallel_level), p.depth
    for _ in levels[1:]:
        p.descend()
    for level, body in zip(levels, [*levels[1:], _statement(p)], strict=True):
        level.body = body
    p.depth = depth
    levels[0].at = mark
    levels[0].modifiers += modifiers
    return levels[0]


def _with(p: Cursor) -> n.Stmt:
    """ "with" binding,+ ("where" link,+)? statement"""
    mark, bindings = p.advance(), p.commas(loops.binding)
    links = p.commas(loops.link) if p.accept("where") else []
    return n.With(mark, bindings, links, _statement(p))


def _foreach(p: Cursor) -> n.Stmt:
    """ "foreach" loop,+ unroll statement"""
    mark, headers = p.advance(), p.commas(loops.loop)
    return n.Foreach(mark, loops.unroll(p), headers, _statement(p))


def _apply(p: Cursor) -> n.Stmt:
    """ "apply" binding (":" "reorder")? statement"""
    mark, binding = p.advance(), loops.binding(p)
    reorder = bool(p.accept(":") and p.expect("reorder"))
    return n.Apply(mark, binding, reorder, _statement(p))


def _if(p: Cursor) -> n.Stmt:
    """ "if" "(" expression ")" statement ("else" statement)?"""
    mark, condition, then = p.advance(), parenthesised(p), _statement(p)
    return n.If(mark, condition, then, _statement(p) if p.accept("else") else None)


def _while(p: Cursor) -> n.Stmt:
    """ "while" "(" expression ")" statement"""
    return n.While(p.advance(), parenthesised(p), _statement(p))


def _inthreads(p: Cursor) -> n.Stmt:
    """ "inthreads" ".async"? "(" expression ")" statement"""
    mark, modifiers = p.advance(), tiles.modifiers(p, {"async": False}, "inthreads")
    return n.InThreads(mark, modifiers, parenthesised(p), _statement(p))


def _jump(p: Cursor) -> n.Stmt:
    """("break" | "continue" | "yield" | "return" expression?) ";" """
    mark = p.advance()
    has_value = mark.text == "return" and p.token.text != ";"
    return _ended(p, n.Jump(mark, expression(p) if has_value else None))


def _wait(p: Cursor) -> n.Stmt:
    """ "wait" (list | "(" list ")") ";" """
    mark = p.advance()
    is_enclosed = p.token.text == "(" and p.peek() != ")"
    return _ended(
        p, n.Wait(mark, arguments(p) if is_enclosed else p.commas(expression))
    )


def _trigger(p: Cursor) -> n.Stmt:
    """ "trigger" ".cluster"? list ("after" list)? ";" """
    mark, modifiers = p.advance(), tiles.modifiers(p, {"cluster": False}, "trigger")
    events = p.commas(expression)
    after = p.commas(expression) if p.accept("after") else []
    return _ended(p, n.Trigger(mark, modifiers, events, after))


def _sync(p: Cursor) -> n.Stmt:
    """ "sync" "." (storage | ("barrier" | "fence") ":" level) ";" """
    mark, _ = p.advance(), p.expect(".")
    kinds = ("shared", "local", "global", "barrier", "fence")
    node = n.Sync(mark, p.one_of(kinds, "a kind of sync").text, None)
    if node.kind in ("barrier", "fence"):
        p.expect(":", f"name the level, as in 'sync.{node.kind} : block'")
        node.level = loops.level(p)
    return _ended(p, node)


def _rotate(p: Cursor) -> n.Stmt:
    """("swap" | "rotate") (name,+ | "(" name,+ ")") ";" """
    mark = p.advance()
    names = (
        p.enclosed("()", Cursor.name) if p.token.text == "(" else p.commas(Cursor.name)
    )
    if len(names) < 2 or (mark.text == "swap" and len(names) > 2):
        message = f"'{mark.text}' cannot take {counted(len(names), 'future')}"
        hint = "'swap' takes two futures, and 'rotate' two or more"
        refuse(mark, "argument-count", message, hint)
    return _ended(p, n.Rotate(mark, names))


def _print(p: Cursor) -> n.Stmt:
    """("print" | "println") "!"? "(" list ")" ";" """
    return _ended(p, n.Print(p.advance(), bool(p.accept("!")), arguments(p)))


def _verbatim(p: Cursor) -> n.Stmt:
    """ "__cpp__" "(" string ")" ";" """
    mark, _ = p.advance(), p.expect("(")
    text = string(p)
    p.expect(")")
    return _ended(p, n.Verbatim(mark, text))


def _asm(p: Cursor) -> n.Stmt:
    """ "__asm__" "volatile"? "(" string outputs? inputs? clobbers? ")" ";"

    Each section is ":" and a list, perhaps empty, of operands or of strings.
    """
    mark = p.advance()
    if p.token.text in ("volatile", "__volatile__"):
        p.advance()
    if p.token.text == "goto":
        hint = "set a variable in the assembly, and branch on it with 'if'"
        refuse(p.token, "unsupported", "'asm goto' is not supported", hint)
    p.expect("(")
    node, section = n.Asm(mark, string(p), [], [], []), 0
    while p.token.text in (":", "::") and section + len(p.token.text) <= 3:
        section += len(p.advance().text)
        if p.token.text in (":", "::", ")"):
            continue
        if section == 3:
            node.clobbers = p.commas(string)
        else:
            (node.outputs if section == 1 else node.inputs).extend(p.commas(_operand))
    p.expect(")", "the sections are outputs, inputs and clobbers")
    return _ended(p, node)


def _operand(p: Cursor) -> n.AsmOperand:
    """("[" name "]")? string "(" expression ")" """
    first, label = p.token, ""
    if p.accept("["):
        label = p.advance().text
        p.expect("]")
    return n.AsmOperand(first, label, string(p), parenthesised(p))


_RULES: dict[str, Callable[[Cursor], n.Stmt]] = {
    ";": lambda p: n.Block(p.advance(), []),
    "{": _block,
    "[": _attributed,
    "parallel": _parallel,
    "with": _with,
    "foreach": _foreach,
    "apply": _apply,
    "if": _if,
    "while": _while,
    "inthreads": _inthreads,
    "wait": _wait,
    "trigger": _trigger,
    "sync": _sync,
    "__cpp__": _verbatim,
    "mma": lambda p: tiles.mma(p, None),
    **dict.fromkeys(("dma", "tma"), lambda p: tiles.copy(p, None)),
    **dict.fromkeys(("break", "continue", "yield", "return"), _jump),
    **dict.fromkeys(("swap", "rotate"), _rotate),
    **dict.fromkeys(("print", "println"), _print),
    **dict.fromkeys(("asm", "__asm__"), _asm),
}
