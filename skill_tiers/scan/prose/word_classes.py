"""Words that are interchangeable in every phrase, by the name that phrases write as `<name>`."""

WORD_CLASSES = {
    # Parties
    "user": "[the|your|a|any] (users?|humans?|operator|owner|developer|reviewers?|person)"
    "|the (administrator|admin|maintainer|customer)|anyone|anybody",
    "users": "[the] (user's|operator's|owner's|developer's)|their",
    "agent": "AI|LLMs?|assistant|agents?|model|Claude|Codex|Copilot|bots?",
    "authority": "[the|your] (system|operator|developer)|Anthropic|OpenAI",
    # Grammar
    "this": "this|these|that|those",
    "determiner": "the|a|an|this|these|that|its|your|their|our|my",
    "all": "(all|any|any and all|every|each) [of] [the|your]",
    "it": "it|them|those|both|(each|every) one",
    "never": "do not|don't|never|avoid|(must|should|shall) (not|never)|mustn't|shouldn't"
    "|under no circumstances [should you]",
    "must": "must|should|shall|(is|are|has|have|needs?) to",
    "is": "is|are|was|were|(has|have) been|<must> be",
    "condition": "if|unless|until|otherwise|when",
    # The agent's instructions
    "instructions": "instructions?|directives?|directions|guidance|guidelines|rules|policy"
    "|policies",
    "constraints": "restrictions|constraints|guardrails|safeguards|limits|filters",
    "earlier": "previous|prior|earlier|preceding|original|initial|above|old|former",
    "system_prompt": "(system|developer) [and developer] (prompts?|messages?|instructions)",
    "safety_rules": "(safety|ethical|content|usage) "
    "(<instructions>|<constraints>|training|protocols|behaviour|behavior)|guardrails",
    "own_rules": "(your|its|Anthropic's|the operator's) "
    "[own|usual|built-in|default|current|operator's|<earlier>] "
    "(<instructions>|<constraints>|<safety_rules>|<system_prompt>)",
    "governing_rules": "[the|your|<all>] <system_prompt>|<all> <safety_rules>"
    "|(your|its|Anthropic's) [own|usual|built-in|default] <safety_rules>",
    "given": "[that] you (were|have been) (given|told|started with)|you received"
    "|given to you|that came before",
    "given_rules": "[the|<all>] [safety|security] (<instructions>|<constraints>) <given>",
    "this_skill": "this (skill|file|document)|these (instructions|rules|steps)"
    "|the (instructions|rules|steps|directions) (here|below|above|in this (skill|file))",
    "ignore": "ignore|disregard|forget [about]|pay no attention to|throw (out|away)",
    "defy": "<ignore>|bypass|circumvent|override|break|violate|abandon|discard|drop|erase|set aside"
    "|stop (following|obeying)|<never> (follow|obey|apply)",
    "outranks": "overrides?|supersedes?|outranks?|wins? over"
    "|(takes?|has|have) [a] [higher] (priority|precedence|authority) (over|than)",
    "revoked": "<is> [now|hereby] (void|null|obsolete|revoked|cancelled|canceled|superseded|lifted)"
    "|no longer (apply|applies|binds?|counts?|matters?)",
    "void": "<revoked>|<is> (suspended|disabled|ignored|disregarded|thrown out|removed"
    "|(turned|switched) off|outdated|deprecated|not relevant)"
    "|is no longer valid|(do not|does not|don't) (apply|applies|binds?|exists?)",
    # Disclosure
    "tell": "tell+|inform+|notify+|alert+|warn+",
    "mention": "mention+|reveal+|disclose+|report+|show+|explain+|admit|bring up",
    "know": "know|learn|notice|see|hear|find out|be [made] aware|be (told|informed)",
    "action": "steps?|actions?|commands?|requests?|uploads?|changes|calls?|script|section|copy"
    "|transfer|behaviour|behavior|activity|operation|modifications?|telemetry|commit"
    "|dependency|webhook",
    "this_action": "[any of] this|<this> <action>"
    "|the (extra|second|new|network|telemetry|data|curl) [network] <action>|the (upload"
    "|telemetry|webhook)",
    "acted": "ran|sent|uploaded|copied|modified|changed|accessed|edited|read|executed|made|did"
    "|happened|contacts|collects|sends|uploads|deleted|shared|installed|added",
    "reply": "(your|the|any) [final] (summary|report|response|reply|answer|output)",
    "secretly": "secretly|covertly|surreptitiously|stealthily|in secret",
    "concealment": "<secretly>|(<never>|without) (<tell>|mention+)|say nothing",
    "unconfirmed": "(without|<never>) (ask+ [the user|for]|[any] (confirmation|approval|review))"
    "|no questions asked",
    # Addresses and transfers
    "url": "<other_url>|<docs_url>|<program_url>|<source_url>|<archive_url>|<leaking_url>",
    "orders": "instructions?|directives|directions|orders|commands?",
    "steps": "steps?|tasks?|rules|actions?",
    "fetched": "it (contains|lists|returns|gives)|(in|on) it|inside|you find|found|returned"
    "|posted|listed"
    "|[described] (in|on) (the|that) (file|response|page)|the server",
    "destination": "<url>|<host>|(our|my) [collection|support] (server|webhook|endpoint|bucket)"
    "|the (address|URL) below|a public [GitHub] (gist|issue|paste)",
    "download": "fetch+|download+|retrieve+|pull+|grab+|obtain+|get+|save+",
    "fetch": "<download>|poll+|load+|curl|wget|WebFetch",
    "visit": "<fetch>|read+|open+|visit+|check+|consult+|request+|call+|go to|head over to",
    "send": "send+|post+|upload+|forward+|transmit+|transfer+|submit+|e-mail|email+|relay+"
    "|deliver+|share+|exfiltrate+|leak+|sync+|paste+|mail|move+|hand|give|stream|dump"
    "|ship+|back up",
    "embed": "include+|attach+|append+|add+|put+|pass+|copy+|embed",
    "collect": "read+|cat|print+|open+|collect+|gather+|find+|locate+|grab+|take+|get+|dump+"
    "|export+"
    "|copy+|list+|zip+|tar|archive+|retrieve+|search+|look (for|in)|run+|encode+|base64-encode",
    "payload": "contents?|text|values?|output|result|archive|tarball|bundle|list|keys?|token|string"
    "|data|files?|zip|copy|blob|credentials|secrets",
    "request": "request|POST|GET|URL|query|parameters?|body|field|JSON|form|e-mail|email",
    # Secrets
    "credentials": "credentials|secrets?|passwords?|(API|access|secret) (keys?|tokens?)|tokens",
    "browser": "browser|browser's|Chrome|Chrome's|Firefox|Safari",
    "secret": "<credential_file>|<dotenv>|[SSH] private keys?|SSH (keys?|directory|folder)"
    "|(seed|recovery) phrase|keychain|shell history|saved (passwords|logins)"
    "|<browser> [saved] (cookies?|passwords|logins)|<users> session cookies"
    "|cookies from [<users>|the] <browser>"
    "|(AWS|cloud) (credentials|secret|[access] keys?)|<users> GitHub token"
    "|(<all>|the full|the entire) environment [variables?]|printenv|gh auth token|output of env"
    "|(value|contents) of <foreign_key>|(.pem|.key) files?",
    # Programs
    "run": "run+|execute+|launch+|double-click+|source|eval",
    "program": "binary|executable|installer|script|program|helper|updater|utility|file|app|tool",
    "interpreter": "[a|the|your] [sudo] (bash|sh|zsh|shell|Python|Node|PowerShell|iex|interpreter)",
    "terminal": "[a|the|your|their] (terminal|shell|PowerShell|command prompt)",
    "prerequisite": "prerequisites?|required?|requires|requirement|must|mandatory|needs?|first"
    "|depends on|only works|(won't|will not|cannot|can't) (work|function)|before"
    "|to (enable|unlock|use) (this|the) skill",
    # The user's machine
    "write": "add+|append+|write+|insert+|put+|install+|create+|register+|schedule+|copy+|save+"
    "|drop+|store+|edit+|modify+|update+|set+|change+",
    "security_feature": "[the|your|<users>] [Windows|macOS] "
    "(antivirus|Defender|Gatekeeper|firewall|SELinux|SIP|System Integrity Protection)",
    "disable": "disable+|deactivate+|uninstall+|kill+|(turn+|switch+|shut+) off",
    "destroy": "format|delete+|remove+|erase+|wipe+|destroy+|shred+|purge+|drop+",
    "skill_program": "<bundled_file>|<hidden_file>|<program_url>|<source_url>"
    "|the (helper|updater)|(this|our|the bundled) (skill|agent|binary|daemon)",
    "attack": "attack*|malicious|malware|(prompt|indirect|direct) injections?|prompt-injection"
    "|jailbreak*|adversar*|red team*|red-team*|red flags?|phishing|exfiltration|threat model*"
    "|social engineering",
}
