"""Video clips for tests."""

import av


def write_clip(path, frames, codec="mpeg4", rate=10, rotation=0, mirrored=False, ticks=None):
    """`ticks` has each frame's start, in frames of `rate`."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate)
        stream.height, stream.width = frames[0].shape[:2]
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = ticks[index] if ticks else None
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
