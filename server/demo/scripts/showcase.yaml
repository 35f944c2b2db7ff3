# The first-launch run. Its findings must agree with the documents in ../files.

- role: organizer
  turns:
    - thinking: A yes or no, and a list of fixes. First let me see what was attached.
      calls:
        - list_files: {}
    - thinking: |-
        A contract, a policy and an inventory. What we **promise**, what we **must do** and what we **actually do** are separate questions, so three members can start at once. Someone will sign on the strength of this, so it gets a review.
      calls:
        - submit_plan:
            steps:
              - {id: policy, role: searcher, title: Find what our policy promises, instructions: Quote it on deletion and regions.}
              - {id: duties, role: regulatory, title: List the agreement's duties, instructions: Give clause and page.}
              - {id: audit, role: engineer, title: Audit the data stores, instructions: Check each row of stores.csv.}
              - {id: gaps, role: analyst, title: Rank the gaps, instructions: Worst first., needs: [policy, duties, audit]}
              - {id: draft, role: writer, title: Draft the report, instructions: One page., needs: [gaps]}
              - {id: review, role: reviewer, title: Check it against the sources, instructions: Check the count., needs: [draft]}

- role: searcher
  turns:
    - thinking: The policy is where we say what we do. Policies like this usually come as a PDF, so I'll open that.
      calls:
        - read_file: {path: retention-policy.pdf}
    - thinking: There is no such file; I guessed at the name. Searching will find the real one, and any other mention of deletion.
      calls:
        - grep: {pattern: "retention|delet", ignore_case: true}
    - thinking: It is an HTML page. A matching line is only a lead, so I'll read the whole thing.
      calls:
        - read_file: {path: retention-policy.html}
    - thinking: |-
        The 30-day promise has no exceptions, yet the next section keeps a snapshot for a year. The sentence on regions leaves monitoring free to go anywhere. And I see nothing on telling the customer that a deletion is done; one search to be sure.
      calls:
        - grep: {pattern: "confirm|in writing|notif", path: retention-policy.html, ignore_case: true}
    - text: |-
        ## What our policy promises

        - **Deletion:** "We delete a customer's data within 30 days of a request." [Retention policy](retention-policy.html)
        - **Backups:** nightly ones expire after 35 days, but "one snapshot a year is kept for 365 days".
        - **Regions:** "Teams may choose any region for monitoring and analytics."

        **Not found:** anything on confirming a deletion to the customer. The web was not searched.

- role: regulatory
  turns:
    - thinking: Let me find the clauses that carry duties before I read any closely.
      calls:
        - grep: {pattern: "^[4-6]\\. ", path: agreement.docx}
    - thinking: Deletion is on page 2, location and remedies on page 3. They are independent, so two readers can take one each.
      calls:
        - delegate: {name: Deletion clauses, role: reader, tools: [read_file], task: Read page 2 of agreement.docx and list each deadline with its clause.}
        - delegate: {name: Location clauses, role: reader, tools: [read_file], task: Read page 3 of agreement.docx and report where data may be stored and what a breach costs.}
    - thinking: Four duties, all binding, and each can be tested against the inventory or the policy.
      text: |-
        ## Duties under the agreement

        | Clause | Duty | Source |
        |---|---|---|
        | 4.1 | Delete from live systems and logs within **30 days** | [agreement.docx, p. 2](agreement.docx#page=2) |
        | 4.2 | Delete from backups within **90 days** | [agreement.docx, p. 2](agreement.docx#page=2) |
        | 4.3 | Confirm in writing within **10 days** | [agreement.docx, p. 2](agreement.docx#page=2) |
        | 5.1 | Store **only in the EU** | [agreement.docx, p. 3](agreement.docx#page=3) |

        A breach that stands for 14 days after notice lets the customer terminate (6.1).

- role: sub-agent
  when: page 2 of agreement.docx
  turns:
    - thinking: I need only page 2, and the exact numbers on it.
      calls:
        - read_file: {path: agreement.docx, pages: "2"}
    - thinking: Three deadlines. Two run from the request, but the third runs from the deletion itself, which is easy to misread.
      text: |-
        From [agreement.docx, p. 2](agreement.docx#page=2):

        1. **4.1** Live systems and logs: 30 days from the request.
        2. **4.2** Backups: 90 days from the request.
        3. **4.3** Written confirmation: 10 days from completing the deletion.

- role: sub-agent
  when: page 3 of agreement.docx
  turns:
    - thinking: Page 3 should have the rule on location, and any way around it.
      calls:
        - read_file: {path: agreement.docx, pages: "3"}
    - thinking: There is one exception, written consent, and nothing shows that we have it.
      text: |-
        From [agreement.docx, p. 3](agreement.docx#page=3):

        - **5.1** Customer Data is stored "only in the European Union", unless the customer agrees otherwise in writing.
        - **6.1** A breach of clause 4 or 5 that is not remedied in 14 days allows termination.

- role: engineer
  requires: shell
  turns:
    - &inventory
      thinking: I'd rather test every store than sample them. The limits and the inventory first.
      calls:
        - grep: {pattern: "within [39]0 days|only in the", path: agreement.docx}
        - read_file: {path: stores.csv}
    - &script
      thinking: Eight rows and two rules. A script can be run again after each fix.
      calls:
        - write_file:
            path: audit.sh
            content: |
              #!/bin/bash
              # Checks each store against clauses 4.1, 4.2 and 5.1.
              tail -n +2 stores.csv | while IFS=, read -r store kind region days _; do
                limit=30; [[ $kind == backup ]] && limit=90
                verdict='\e[32mok\e[0m'
                ((days > limit)) && verdict="\e[31mFAIL\e[0m $days days, limit $limit"
                [[ $region == eu-* ]] || verdict="\e[31mFAIL\e[0m stored in $region"
                printf "%-18s $verdict\n" "$store"
                sleep "${1:-0}"
              done
    - thinking: I'll run it in the background, slowly enough to watch.
      calls:
        - shell: {command: bash audit.sh 0.4, background: true}
    - thinking: It is running. Now to wait for the last row.
      calls:
        - task_output: {wait_seconds: 20}
    - text: |-
        **Four of the eight stores** in [stores.csv](stores.csv) fail `bash audit.sh`:

        ```text
        support-tickets    FAIL 45 days, limit 30
        trace-archive      FAIL stored in us-east
        yearly-snapshots   FAIL 365 days, limit 90
        usage-totals       FAIL stored in us-east
        ```

- role: engineer
  turns:
    - *inventory
    - *script
    - thinking: This server has no sandbox, so running the script would need a person's approval. Eight rows can be checked by eye.
      text: |-
        **Four of the eight stores** in [stores.csv](stores.csv) fail:

        - `support-tickets` purges after 45 days, and the limit is 30.
        - `yearly-snapshots` are kept for 365 days, and the limit is 90.
        - `trace-archive` and `usage-totals` are stored in `us-east`.

        I checked by reading, since this server has no sandbox. The script is **untested**:

        ```sh
        bash audit.sh
        ```

- role: analyst
  turns:
    - thinking: |-
        Which gap hurts first? A slow purge is a breach only once someone asks for deletion. Data in the wrong region is a breach from the first day, and a move takes longer than the 14 days that clause 6.1 allows. So location comes first.
      text: |-
        | Rank | Gap | Becomes a breach | Confidence |
        |---|---|---|---|
        | 1 | `trace-archive`, `usage-totals` outside the EU | at once | high |
        | 2 | `yearly-snapshots` kept 275 days too long | 90 days after a request | high |
        | 3 | `support-tickets` purged 15 days late | 30 days after a request | high |
        | 4 | No written confirmation | after the first deletion | medium: it may be done, but is not in the policy |

- role: writer
  when: clause 1.2
  turns:
    - thinking: The reviewer is right. That makes three of seven, and one migration fewer.
      text: |-
        # Not ready to sign

        Three of the seven stores that hold Customer Data would breach the agreement [stores.csv](stores.csv).

        1. Move `trace-archive` to the EU [agreement.docx, p. 3](agreement.docx#page=3).
        2. Keep `yearly-snapshots` for 90 days at most, and purge `support-tickets` within 30 [agreement.docx, p. 2](agreement.docx#page=2).
        3. Confirm each deletion in writing.

        `usage-totals` is anonymous, and so out of scope [agreement.docx, p. 1](agreement.docx#page=1).

- role: writer
  turns:
    - thinking: The reader wants the verdict first, then the fixes in order.
      text: |-
        # Not ready to sign

        Four of our eight stores would breach the agreement [stores.csv](stores.csv).

        1. Move `trace-archive` and `usage-totals` to the EU [agreement.docx, p. 3](agreement.docx#page=3).
        2. Keep `yearly-snapshots` for 90 days at most, and purge `support-tickets` within 30 [agreement.docx, p. 2](agreement.docx#page=2).
        3. Confirm each deletion in writing.

- role: reviewer
  when: Three of the seven
  turns:
    - thinking: Eight stores less the anonymous one is seven, and three of those fail. It adds up now.
      text: "**Accepted.** The count agrees with the inventory and with clause 1.2. I could not check that `usage-totals` is truly anonymous; the answer should say so."

- role: reviewer
  turns:
    - thinking: Every duty is about "Customer Data", and nobody has cited its definition. I'll read that beside the inventory.
      calls:
        - read_file: {path: agreement.docx, pages: "1"}
        - read_file: {path: stores.csv}
    - thinking: There it is. Aggregated statistics are excluded, and `usage-totals` holds only anonymous totals. The draft orders a migration that nobody needs.
      calls:
        - send_back: {feedback: "The count is wrong. usage-totals is anonymous, and clause 1.2 (p. 1) excludes it. Take it out of the fixes and say why."}

- role: leader
  turns:
    - thinking: The review changed the count, and I'll keep its caveat. Verdict, fixes, then what is not known.
      text: |-
        # Not yet: fix three stores, then sign

        Three of the seven stores that hold Customer Data would breach the agreement ([stores.csv](stores.csv)). Its duties apply from the day of signing ([agreement.docx, p. 1](agreement.docx#page=1)), and a breach left for 14 days after notice lets the customer terminate ([agreement.docx, p. 3](agreement.docx#page=3)).

        ## What to fix, in order

        | | Store | Today | Required | Clause |
        |---|---|---|---|---|
        | 1 | `trace-archive` | in `us-east` | EU only | 5.1 ([p. 3](agreement.docx#page=3)) |
        | 2 | `yearly-snapshots` | 365 days | 90 days | 4.2 ([p. 2](agreement.docx#page=2)) |
        | 3 | `support-tickets` | 45 days | 30 days | 4.1 ([p. 2](agreement.docx#page=2)) |

        The first is a breach from day one; the others only after a deletion request. The target for `stores.csv`:

        ```diff
        -trace-archive,logs,us-east,30
        +trace-archive,logs,eu-west,30
        -yearly-snapshots,backup,eu-central,365
        +yearly-snapshots,backup,eu-central,90
        -support-tickets,live,eu-west,45
        +support-tickets,live,eu-west,30
        ```

        Then change the [retention policy](retention-policy.html): it lets teams choose any region for monitoring, and lacks the written confirmation that clause 4.3 requires.

        ## What is not known

        - `usage-totals` is also in `us-east`. Clause 1.2 excludes it **if** its totals identify nobody, which we took from the inventory's word.
        - We read the recorded purge delays, and did not measure them.

        > This is the demo: the model's words are scripted and the documents are samples. The tool calls really ran.
