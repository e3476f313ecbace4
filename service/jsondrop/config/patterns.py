"""The forms that text settings must have, and how to say each in an error."""

TOPIC = r"^[A-Za-z0-9._-]{1,249}$"
NAME = r"^[A-Za-z0-9._-]{1,200}$"
FOLDER = r"^[^/].*/$"
FOLDER_OR_TOP = r"^([^/].*/)?$"
EXTENSION = r"^\.[^/]+$"
URL = r"^https?://[^/@\s]+(/\S*)?$"

PATTERN_MEANINGS = {
    TOPIC: "a topic name of letters, digits, '.', '_' and '-'",
    NAME: "a name of letters, digits, '.', '_' and '-'",
    FOLDER: "a prefix that ends in '/' and does not start with one, such as 'processed/'",
    FOLDER_OR_TOP: "'' or a prefix that ends in '/' and does not start with one, such as 'inbox/'",
    EXTENSION: "an extension with its dot, such as '.ctl'",
    URL: "a URL that starts with http:// or https:// and holds no password",
}
