"""Builds a Rapier world from a scene."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

import rapier3d
from rapier3d import Isometry3, PhysicsWorld, RigidBody, RigidBodyHandle, Rotation3, Vec3

from dsim.netcode.physics.rotations import inverse, product, quaternion, rotated, unit
from dsim.netcode.physics.schema import Scene

_POSE = struct.Struct("<7f")
_POSE_PREFIX = Isometry3.identity().to_bytes()[: -_POSE.size]
# Where a body's own bytes hold its quaternion and then its position. A test pins this.
_POSE_AT = 24
_QUATERNION = struct.Struct("<4f")


def exact_rotation(body: RigidBody) -> tuple[float, ...]:
    """`body.rotation` is normalised on the way out, so two different rotations can read alike."""
    return _QUATERNION.unpack_from(body.to_bytes(), _POSE_AT)


def restored(snapshot: bytes) -> PhysicsWorld:
    world = PhysicsWorld.restore(snapshot)
    world.set_num_threads(1)  # A snapshot does not hold this.
    return world


def posed(
    world: PhysicsWorld, poses: Iterable[tuple[RigidBody, Sequence[float], Sequence[float]]]
) -> PhysicsWorld:
    """`world`, or a copy of it, in which each body has exactly this position and quaternion.

    Rapier normalises every quaternion that it is given, which can change its last bits. Only a
    snapshot is taken as it is, so those bits are mended in a snapshot.
    """
    mended = {}
    for body, position, xyzw in poses:
        wanted = _POSE.pack(*xyzw, *position)
        body.position = Isometry3.from_bytes(_POSE_PREFIX + wanted)
        if (taken := body.to_bytes()[_POSE_AT : _POSE_AT + _POSE.size]) != wanted:
            mended[taken] = wanted
    if not mended:
        return world
    snapshot = world.snapshot()
    for taken, wanted in mended.items():
        snapshot = snapshot.replace(taken, wanted)
    return restored(snapshot)


def build(
    scene: Scene, bodies: Iterable[dict[str, Any]]
) -> tuple[PhysicsWorld, dict[str, RigidBodyHandle]]:
    """The order of `bodies` changes results, since the solver visits contacts in that order."""
    world = PhysicsWorld(gravity=Vec3(*scene["gravity"]))
    world.set_num_threads(1)
    world.integration_parameters.length_unit = scene["world_scale"]
    # The game clamps speed itself. Continuous collision detection would stop a body without a
    # contact to show for it, and so hide from `is_free`.
    world.integration_parameters.normalized_max_linear_velocity = 1e9
    world.integration_parameters.max_ccd_substeps = 0
    handles = {body["name"]: world.add_body(_body(body), [_collider(body)]) for body in bodies}
    by_name = {body["name"]: body for body in scene["bodies"]}
    for joint in scene["joints"]:
        first, second = joint["bodies"]
        made = _joint(joint, by_name[first], by_name[second])
        world.impulse_joints.insert(handles[first], handles[second], made)
    return world, handles


def _body(body: dict[str, Any]) -> rapier3d.RigidBodyBuilder:
    pose = _pose(body["position"], quaternion(body["rotation"]))
    if body["fixed"]:
        return RigidBody.fixed().position(pose)
    # Sleep would be state that no field shows.
    moving = RigidBody.dynamic().position(pose).can_sleep(False)
    moving = moving.linvel(Vec3(*body["velocity"])).angvel(Vec3(*body["spin"]))
    return moving.linear_damping(body["damping"]).angular_damping(body["damping"])


def _collider(body: dict[str, Any]) -> rapier3d.ColliderBuilder:
    if body["shape"] == "box":
        collider = rapier3d.Collider.cuboid(*(edge / 2 for edge in body["size"]))
    else:
        collider = rapier3d.Collider.ball(body["radius"])
    collider = collider.friction(body["friction"]).restitution(body["restitution"])
    if "mass" in body:
        return collider.mass(body["mass"])
    return collider.density(body.get("density", 1.0))


def _joint(joint: dict[str, Any], first: dict[str, Any], second: dict[str, Any]) -> object:
    if joint["kind"] == "rope":
        return rapier3d.RopeJointBuilder(joint["length"]).build()
    axes = rapier3d.JointAxesMask
    locked = {
        "ball": axes.LOCKED_SPHERICAL_AXES,
        "hinge": axes.LOCKED_REVOLUTE_AXES,
        "weld": axes.LOCKED_FIXED_AXES,
    }[joint["kind"]]
    made = rapier3d.GenericJointBuilder(locked)
    return made.local_frame1(_frame(joint, first)).local_frame2(_frame(joint, second)).build()


def _frame(joint: dict[str, Any], body: dict[str, Any]) -> Isometry3:
    """The joint's place as `body` sees it. A hinge turns about the x axis of this frame."""
    x, y, z = unit(joint.get("axis", (1, 0, 0)))
    towards_axis = quaternion((0, -z, y, 1 + x) if y or z or x > 0 else (0, 1, 0, 0))
    undo = inverse(quaternion(body["rotation"]))
    offset = [a - b for a, b in zip(joint["anchor"], body["position"], strict=True)]
    return _pose(rotated(undo, offset), product(undo, towards_axis))


def _pose(position: Sequence[float], xyzw: Sequence[float]) -> Isometry3:
    x, y, z, w = xyzw
    return Isometry3(Vec3(*position), Rotation3.from_quaternion(w, x, y, z))
