// style.h: the page's style sheet, for light and dark screens.
#pragma once

extern const char sd_html_style[];
