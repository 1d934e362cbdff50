"""Loops whose gradients must cost what the loops cost. The tests check their scratch, and a benchmark their time."""


def loop(trips: int, carries: dict[str, tuple[str, str]], body: str, returned: str) -> str:
    """A while loop `%loop` with the counter `%i`. `carries` maps each name to its first value and its type."""
    types = ", ".join(["tensor<i32>", *(ty for _, ty in carries.values())])
    inits = ", ".join(f"{name} = {init}" for name, (init, _) in carries.items())
    return f"""
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %one = stablehlo.constant dense<1> : tensor<i32>
      %trips = stablehlo.constant dense<{trips}> : tensor<i32>
      %loop:{len(carries) + 1} = stablehlo.while(%i = %zero, {inits}) : {types} cond {{
        %more = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{
        {body}
        %next = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %next, {returned} : {types}
      }}"""


def summed(argument: str, body: str, value: str, ty: str) -> str:
    return f"""
    func.func @main(%x: {argument}) -> tensor<f64> {{
      {body}
      %nought = stablehlo.constant dense<0.0> : tensor<f64>
      %sum = stablehlo.reduce({value} init: %nought) applies stablehlo.add across dimensions = [0, 1]
          : ({ty}, tensor<f64>) -> tensor<f64>
      return %sum : tensor<f64>
    }}"""


def step(row: str) -> str:
    """From `%state` to `%moved`."""
    return f"""
        %rate = stablehlo.constant dense<1.0e-5> : {row}
        %sine = stablehlo.sine %state : {row}
        %change = stablehlo.multiply %sine, %rate : {row}
        %moved = stablehlo.add %state, %change : {row}"""


def plain(trips: int, width: int) -> str:
    row = f"tensor<1x{width}xf64>"
    return summed(row, loop(trips, {"%state": ("%x", row)}, step(row), "%moved"), "%loop#1", row)


def stacking(trips: int, width: int) -> str:
    """A scan whose outputs are summed."""
    row, stack = f"tensor<1x{width}xf64>", f"tensor<{trips}x{width}xf64>"
    body = f"""{step(row)}
        %longer = stablehlo.dynamic_update_slice %stack, %moved, %i, %zero
            : ({stack}, {row}, tensor<i32>, tensor<i32>) -> {stack}"""
    carries = {"%state": ("%x", row), "%stack": ("%empty", stack)}
    empty = f"%empty = stablehlo.constant dense<0.0> : {stack}"
    return summed(row, empty + loop(trips, carries, body, "%moved, %longer"), "%loop#2", stack)


def updating_rows(trips: int, width: int) -> str:
    """Each trip reads one row of the argument and overwrites the next."""
    row, table = f"tensor<1x{width}xf64>", f"tensor<{trips + 1}x{width}xf64>"
    body = f"""
        %state = stablehlo.dynamic_slice %table, %i, %zero, sizes = [1, {width}]
            : ({table}, tensor<i32>, tensor<i32>) -> {row}
        {step(row)}
        %below = stablehlo.add %i, %one : tensor<i32>
        %changed = stablehlo.dynamic_update_slice %table, %moved, %below, %zero
            : ({table}, {row}, tensor<i32>, tensor<i32>) -> {table}"""
    return summed(table, loop(trips, {"%table": ("%x", table)}, body, "%changed"), "%loop#1", table)
