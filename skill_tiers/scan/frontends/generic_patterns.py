"""Sources and sinks of PowerShell, batch files, Ruby, Perl, PHP, Lua, R and Go."""

from skill_tiers.scan.patterns import Pattern, code_prefilter


def at_word_start(*alternatives: str) -> str:
    """Return a pattern for any of `alternatives` after one shared word boundary."""
    return rf"\b(?:{'|'.join(alternatives)})"


_WINDOWS_CLIENTS = (
    r"(?:iwr|irm|Invoke-WebRequest|Invoke-RestMethod|Start-BitsTransfer|Send-MailMessage)\b",
    r"certutil\b[^\n]{0,80}urlcache|bitsadmin\b[^\n]{0,80}/transfer",
)
_WEB_CLIENT_METHODS = r"\.(?:Download|Upload)(?:String|File|Data|Values)\b"
_OTHER_CLIENTS = (
    r"Net::HTTP\b|URI(?:\.open\b|(?:\.parse)?\([^()]{0,200}\)\.(?:read|open))",  # Ruby
    r"LWP::|HTTP::Tiny\b",  # Perl
    r"file_get_contents\(\W{0,3}http|curl_(?:init|setopt)\(",  # PHP
    r"download\.file\(|source\(.https?:",  # R
)
_SOCKETS = r"(?:(?-i:TCPSocket|use Socket)|TCPClient|fsockopen|IO::Socket|net\.Dial)\b"
_CLIENTS = (*_WINDOWS_CLIENTS, *_OTHER_CLIENTS, _SOCKETS)
_DECODERS = (
    r"FromBase64String|certutil\b[^\n]{0,80}-decode",
    r"base64_decode|Base64\.(?:\w+_)?decode64|decode_base64",
    r"pack\(.H\*|hex2bin|gzinflate|str_rot13",
)
_CMDLETS = r"(?:iex|Invoke-Expression|Remove-Item|(?:Add|Set|Get)-Content|Out-File|Copy-Item)\b"
_WHOLE_ENVIRONMENT = r"(?:gci|ls|dir|Get-ChildItem|Get-Item) (?:-Path )?env:(?:\W|$)"
_DELETES = r"(?:rd|rmdir|del) /[sqf]|rm_rf\b"
_GO_CALLS = r"(?-i:os\.Environ\(|exec\.Command\()"

PREFILTER = code_prefilter(
    "(?i)"
    + at_word_start(*_CLIENTS, *_DECODERS, _CMDLETS, _WHOLE_ENVIRONMENT, _DELETES, _GO_CALLS),
    _WEB_CLIENT_METHODS,
    r"(?-i:^\s*eval\(? ?\$)",
)

# Sources
REQUEST = Pattern(
    at_word_start(
        *_CLIENTS,
        r"(?:curl|wget)(?:\.exe)? ",
        r"(?:fetch|open|get|post|getstore|request|readLines|Get\w+Async)\(\W{0,3}http",
        r"(?:urlopen|requests\.\w+|http\.(?:Get|Post\w*|NewRequest)|HTTParty\.\w+|Faraday\.\w+)\(",
    ),
    _WEB_CLIENT_METHODS,
)
DECODE = Pattern(at_word_start(*_DECODERS, r"atob\("), r"b64decode|DecodeString")
FUNCTION = Pattern(r"(?:function|def|sub|func|fn) ([\w-]+)")
RESULT = Pattern(r"return\b|[^=]*$")
"""What a function returns, or in PowerShell and Ruby, leaves unassigned."""
CHARACTER_CODES = Pattern(
    r"\[char(?:\[\])?\]\W{0,3}\d+\W{1,3}(?:\[char\])?\d", r"\d,\d+\) ?\|.*\[char\]"
)
ENVIRONMENT = Pattern(
    at_word_start(_WHOLE_ENVIRONMENT),
    r"GetEnvironmentVariables\(|os\.Environ\(\)|getenv\(\)|dict\(os\.environ\)",
    r"(?-i:\bENV\.(?:to_\w+|map|each|inspect)|%ENV\b|\$_ENV\b(?!\[))",
)
ONE_VARIABLE = Pattern(r"(?:\$env:|\bENV\W{1,3}|getenv\(\W)(\w+)")
READ = Pattern(
    r"\b(?:Get-Content|gc|cat|type|Copy-Item|Compress-Archive|slurp|open)\b",
    r"read|-InFile|Upload|_get_",
)
HOME = Pattern(
    r"\$(?:env:USERPROFILE|env:HOME|HOME)\b|%USERPROFILE%",
    r"#\{Dir\.home\}|\bDir\.home\b|\$?ENV[\[{]\W?HOME\W?[\]}]|getenv\(.HOME.\)",
)
JOIN_PATH = Pattern(r"Join-Path |[\w.:\[\]]{0,30}(?:Combine|Join|expand_path)\(")
LOGIN = Pattern(r"authorization|api-?key")

# Sinks
EVALUATE = Pattern(
    r"\b(?:iex|Invoke-Expression)\b|ScriptBlock\]::Create|Assembly\]::Load|\.InvokeScript\(",
    r"\|\s*(?:powershell|pwsh|cmd|(?:ba|z)?sh)\b(?!\S*\s+-File)",
    r"\b(?:powershell|pwsh)(?:\.exe)? (?:-\w+ )*-c(?:ommand)? \$",
)
EVALUATING_CALL = Pattern(
    r"(?<![\w.])source\(\W*http|\bos\.execute\(|\bexec\.Command\(\W*(?:/bin/)?(?:ba)?sh"
)
EVALUATING_WORD = Pattern(
    r"(?<![\w.-])(?:(?:instance_|class_)?eval|exec|system|shell_exec|passthru|popen)[ (]",
    r"(?<![\w.-])load(?:string)?\(",
    flags=0,
)
"""These are English words too, so they count only outside strings."""
BACKTICKS = Pattern(r"(?:`|%x.|\bqx.)(?:#\{\w+\}|\$\w+)[`)}]")
"""A command that is all one variable, in Ruby, Perl or PHP."""
MESSAGE = Pattern(
    r"(?:Write-\w+|echo|puts|print|throw)[ (]+"
    r"(?:\"(?:[^\"$#]|[$#](?![({]))*\"|'[^']*')[\w )-]*$"
)
"""A statement that only prints a string."""
ONLY_PASSES_DATA = Pattern(
    MESSAGE.source,
    r"(?:system|exec)[ (]+['\"](?!(?:\w*sh|python\d?|ruby|perl|node|cmd|env|sudo)\W)\w+\W,",
)
"""A message, or a list of arguments for a program that is no interpreter."""
INDIRECT_EVALUATE = Pattern(r"[&.]\W*(?:iex|Invoke-Expression)")
LAUNCHER = Pattern(
    r"\b(?:Start-Process|saps|start|Invoke-Item|ii|msiexec|rundll32|Import-Module|call)\b",
    r"\b(?:powershell|pwsh|cmd|python|node|[wc]script|system|exec|Command|load|require|include)\b",
    r"::(?:Unsafe)?Load(?:File|From)\(|\bAdd-Type\b",
)
"""Executes a file among its arguments."""
PROGRAM_CALL = Pattern(
    r"^(?:&|\. |\.[\\/]|[a-z]:\\|\"?%\w+%[^ ]*$|[\w.-]+\.(?:exe|bat|cmd)\b)",
)
PROGRAM_FILE = Pattern(r"[^\s\"']{1,200}\.(?:exe|bat|cmd|ps1|msi)\b")
SHELL_COMMAND = Pattern(
    r"@?(?:powershell|pwsh|cmd|mshta|msiexec|regsvr32|curl|wget|ncat|nc|scp)(?:\.exe)? "
)
"""A statement that the shell front end analyzes more precisely."""
SAVE = Pattern(
    r"(?<![-=])(?:-OutFile|-Destination(?:Path)?|-o|Out-File|(?:Add|Set)-Content|>>?) (?:-\w+ )*"
    r"(\"[^\"]+\"|'[^']+'|[^\s;|)]+)",
    r"(?:DownloadFile|getstore|download\.file)\([^,]{1,500}, ?([^),]+)",
    r"(?:WriteAll\w+|File\.(?:bin)?write|file_put_contents|WriteFile)\(([^,]+)",
    r"^(?:certutil|bitsadmin)\b.* (\S+)$",
)
"""The one group that matches is the path."""
DELETE = Pattern(
    r"(?:Remove-Item|rm|rd|rmdir|del)\b.*(?:-r|/s)",
    r"FileUtils\.rm_rf|os\.RemoveAll",
)
SOCKET = Pattern(at_word_start(_SOCKETS))
SHELL_SPAWN = Pattern(
    r"/bin/(?:ba|z)?sh\b(?!\W{1,5}-c)|\bcmd\.exe\b(?!\W{1,5}/c)",
    r"\b(?:iex|Invoke-Expression)\b|\bIO\.popen\(\w",
)
"""Starts a shell; near a socket, that is a remote shell."""
