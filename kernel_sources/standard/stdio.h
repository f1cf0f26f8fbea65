// printf is built in, and the device has no files.
#pragma once

#define EOF (-1)
