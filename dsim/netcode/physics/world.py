"""Builds a Rapier world from a scene."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

import rapier3d
from rapier3d import Isometry3, PhysicsWorld, RigidBodyHandle, Vec3

from dsim.netcode.physics.rotations import inverse, product, quaternion, rotated, unit
from dsim.netcode.physics.schema import Scene

_POSE = struct.Struct("<7f")
_POSE_PREFIX = Isometry3.identity().to_bytes()[: -_POSE.size]


def exact_pose(position: Sequence[float], xyzw: Sequence[float]) -> Isometry3:
    """Every constructor of Rapier's normalises the quaternion, which can change its last bits."""
    return Isometry3.from_bytes(_POSE_PREFIX + _POSE.pack(*xyzw, *position))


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
    pose = exact_pose(body["position"], quaternion(body["rotation"]))
    if body["fixed"]:
        return rapier3d.RigidBody.fixed().position(pose)
    # Sleep would be state that no field shows.
    moving = rapier3d.RigidBody.dynamic().position(pose).can_sleep(False)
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
    return exact_pose(rotated(undo, offset), product(undo, towards_axis))
