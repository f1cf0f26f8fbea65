#define MARK(block, whole) ((block) * 10 + (whole))
