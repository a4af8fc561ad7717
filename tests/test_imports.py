"""Import cycles through a package's __init__, which import-linter's contracts do not see."""

from graphlib import TopologicalSorter

import grimp


def test_module_graph_is_acyclic():
    graph = grimp.build_graph("debias", "features", "starmass", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises CycleError
    assert order.index("debias.interval") < order.index("starmass.study.slope")
