"""Run by Blender: import a file, and write where its bones are at some frames, y up."""

import json
import sys

import bpy
import numpy as np

source, out, *frames = sys.argv[sys.argv.index("--") + 1 :]
np.bool = bool  # Blender 3.4's glTF importer uses this name, which Debian's NumPy has dropped.
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.context.scene.render.fps = 20
if source.endswith(".glb"):
    bpy.ops.import_scene.gltf(filepath=source)
else:
    import builtins

    plain = builtins.open  # Its BVH importer asks for a mode that Python 3.11 has dropped.
    builtins.open = lambda path, mode="r", *a, **k: plain(path, mode.replace("U", ""), *a, **k)
    bpy.ops.import_anim.bvh(filepath=source)
    frames = [int(frame) + 1 for frame in frames]  # It starts a BVH at frame 1.
rig = min((o for o in bpy.data.objects if o.type == "ARMATURE"), key=lambda o: o.name)
poses = []
for frame in frames:
    bpy.context.scene.frame_set(int(frame))
    heads = {bone.name: rig.matrix_world @ bone.head for bone in rig.pose.bones}
    poses.append({name: [at.x, at.z, -at.y] for name, at in heads.items()})
with open(out, "w") as file:  # noqa: PTH123
    json.dump(poses, file)
