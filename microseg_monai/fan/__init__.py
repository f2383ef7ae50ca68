"""From frames to three dimensions. A parallel stack is the special case of a fan that does not turn.

Probe axes, in millimetres: x runs across (towards positive angles), y away from the probe at angle 0,
and z along the probe (towards higher columns).
"""
