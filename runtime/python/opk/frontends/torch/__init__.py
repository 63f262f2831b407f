"""`torch.compile(model, backend="opk")`: Inductor, with regions handed to opk.

`backend` installs a pass in Inductor. On each forward and backward graph, `rewrites`
and `mends` prepare the nodes, `claiming` keeps those that `aten` has rules for,
`partition` groups them into regions, and `costs` declines those that would be slower.
Inductor lowers each other region to a call, whose program `translation` writes for the
layouts that the tensors then have.
"""

from .backend import backend

__all__ = ["backend"]
