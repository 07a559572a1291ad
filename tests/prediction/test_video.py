"""Clips are made by the `ffmpeg` program, which also says how they are meant to look."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sgg_plugin import InputError
from sgg_plugin.prediction.video import count_frames, frame_rate, read_frames

FFMPEG = shutil.which("ffmpeg", path=Path(sys.executable).parent) or shutil.which("ffmpeg")
pytestmark = pytest.mark.skipif(FFMPEG is None, reason="needs the ffmpeg program")


def ffmpeg(arguments):
    subprocess.run([FFMPEG, "-loglevel", "error", *arguments.split()], check=True)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """100 frames in 10 seconds with one key frame, and 12 seconds of sound."""
    path = tmp_path_factory.mktemp("clip") / "in.mp4"
    sources = "-f lavfi -i testsrc=d=10:s=64x48:r=10 -f lavfi -i sine=d=12"
    ffmpeg(f"{sources} -c:v mpeg4 -q:v 2 -g 250 -bf 2 {path}")
    return path


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames_of(name):
    return [frame.photo for frame in read_frames(Path(name), lambda number: True)]


@pytest.mark.parametrize("mirror", ["", "-display_hflip"])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_are_upright(clip, degrees, mirror):
    ffmpeg(f"-display_rotation {degrees} {mirror} -i {clip} -c copy turned.mp4")
    ffmpeg("-i turned.mp4 -frames:v 1 shown.png")
    frame, shown = frames_of("turned.mp4")[0], Image.open("shown.png")
    assert frame.size == shown.size == ((48, 64) if degrees % 180 else (64, 48))
    assert np.abs(np.asarray(frame, float) - np.asarray(shown)).mean() < 8


def test_a_clip_cut_without_encoding_is_whole(clip):
    ffmpeg(f"-ss 5 -i {clip} -c copy cut.mp4")
    frames = frames_of("cut.mp4")
    assert len(frames) == 50 and frames[0].tobytes() == frames_of(clip)[50].tobytes()


@pytest.mark.parametrize(
    "options",
    [
        "-c copy -output_ts_offset 100 x.mkv",
        "-c copy -output_ts_offset 100 x.mp4",
        "-c copy -live 1 x.mkv",
        "-c copy -movflags frag_keyframe+empty_moov x.mp4",
        "-c:v mpeg2video x.mts",
        "-an -seekable 0 x.avi",
        "-an -seekable 0 x.wmv",
        "-an -metadata title=caf\udce9 x.avi",
    ],
)
def test_unusual_but_sound_files_are_whole(clip, options):
    ffmpeg(f"-i {clip} {options}")
    assert len(frames_of(options.split()[-1])) == 100


@pytest.mark.parametrize(
    "options", ["-c copy x.mkv", "-c copy -movflags faststart x.mp4", "-an x.avi", "-an x.flv"]
)
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_truncated_file_gives_its_frames_and_an_error(clip, options, share):
    ffmpeg(f"-i {clip} {options}")
    path = Path(options.split()[-1])
    assert len(frames_of(path)) == 100 <= count_frames(path) <= 121
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    frames = []
    with pytest.raises(InputError, match="cut short"):
        frames.extend(read_frames(path, lambda number: True))
    assert len(frames) > 20


@pytest.mark.parametrize(
    "options",
    [
        "-c:v mpeg2video x.mpg",
        "-c:v mpeg1video -ac 2 -f vcd x.mpg",
        "-c:v mpeg2video -f dvd x.mpg",
        "-c:v mpeg2video x.mts",
        "-c:v mpeg2video -mpegts_m2ts_mode 0 x.mts",
        "-c:v libvpx -c:a flac x.ogv",
        "x.wmv",
    ],
)
def test_a_cut_is_found_where_the_header_gives_no_duration(clip, options):
    ffmpeg(f"-i {clip} -t 3 -r 25 {options}")
    path = Path(options.split()[-1])
    assert len(frames_of(path)) >= 74
    content = path.read_bytes()
    for share in (0.5, 0.7, 0.9, 0.97):
        path.write_bytes(content[: int(len(content) * share) | 31])  # within a packet
        with pytest.raises(InputError, match="cut short"):
            frames_of(path)


def test_a_file_of_sound_alone_is_no_video(clip):
    ffmpeg(f"-i {clip} -vn -c copy sound.mp4")
    with pytest.raises(InputError, match="not a video"):
        frames_of("sound.mp4")


def times_of(name):
    return [frame.seconds for frame in read_frames(Path(name), lambda number: True)]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
@pytest.mark.parametrize("codec", ["mpeg4", "mpeg2video", "libx264"])
def test_times_count_from_the_start_of_the_file(name, codec):
    if codec.encode() not in subprocess.run([FFMPEG, "-encoders"], capture_output=True).stdout:
        pytest.skip(f"this ffmpeg lacks {codec}")
    ffmpeg(f"-f lavfi -i testsrc=d=1:s=64x48:r=25 -pix_fmt yuv420p -c:v {codec} -bf 2 {name}")
    assert times_of(name) == pytest.approx(np.arange(25) / 25, abs=0.001)


def test_the_rate_of_a_recording_that_states_a_wrong_one():
    uneven = "-vf settb=1/1000,setpts=N*33+mod(N*N\\,7) -fps_mode passthrough -enc_time_base 1/1000"
    ffmpeg(f"-f lavfi -i testsrc=d=0.09:s=64x48:r=1000 {uneven} -c:v libvpx -live 1 a.webm")
    assert frame_rate(Path("a.webm")) == pytest.approx(30, abs=2)


def test_times_follow_a_varying_frame_rate():
    uneven = "-vf setpts=N*N/10/TB -fps_mode passthrough"
    ffmpeg(f"-f lavfi -i testsrc=d=0.5:s=64x48:r=10 {uneven} -c:v mpeg4 a.mkv")
    assert times_of("a.mkv") == [0, 0.1, 0.4, 0.9, 1.6]
