# Read by every bash that a test starts, through BASH_ENV. It logs the script, and sends bash's
# trace of expanded commands to the log. execution_log.py describes the format.
if [ -n "${SKILL_TIERS_EXECUTION_LOG-}" ]; then
  if [ -z "${BASH_EXECUTION_STRING-}" ]; then
    printf '+\037%s\037%s\037\n' "$PWD" "$0" >>"$SKILL_TIERS_EXECUTION_LOG"
  fi
  # BASH_XTRACEFD needs bash 4.1. Under `bash -x` the trace belongs to the user.
  if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 401)) && [[ $- != *x* ]]; then
    exec 197>>"$SKILL_TIERS_EXECUTION_LOG" 198>/dev/null
    BASH_XTRACEFD=197
    # After 100,000 lines the trace is discarded, so that an endless loop cannot fill the disk.
    __skill_tiers_line_count=0
    PS4=$'+\037''${PWD-}'$'\037''${BASH_SOURCE-}'$'\037'
    PS4+='${PS4:0:(++__skill_tiers_line_count == 100000 && (BASH_XTRACEFD = 198)) * 0}'
    set -x
    # Hand tracing back before the script's own `set -x` or `set +x`.
    trap '[[ $BASH_COMMAND != set\ *(*\ )@([-+]*([a-zA-Z])x|xtrace)* ]] || {
      set +x
      [[ $PS4 != *__skill_tiers* ]] || PS4="+ "
      [[ ${BASH_XTRACEFD-} != 19[78] ]] || unset BASH_XTRACEFD
      trap - DEBUG
    }' DEBUG
  fi
fi
