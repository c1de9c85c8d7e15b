"""How the names of sound, video and picture files end, in lower case."""

SOUND_SUFFIXES = (
    *(".wav", ".w64", ".rf64", ".flac", ".aif", ".aiff", ".aifc", ".au", ".caf", ".ogg", ".opus"),
    *(".mp3", ".m4a", ".aac", ".mka", ".sph", ".pcm", ".raw"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts"),
    *(".m2ts", ".vob", ".wmv", ".flv", ".ogv", ".mxf", ".dv", ".y4m", ".gif"),
)
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
