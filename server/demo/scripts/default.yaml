# What the script plays for any task but its own. It cannot know the answer, so
# it never pretends to: each member shows its kind of work, and says what it is.

- role: greeter
  turns:
    - thinking: That is too short to be a task, so I'll say who I am.
      text: |-
        Hello! I am the demo's **scripted** advisor, so I cannot really converse. Describe a piece of work in a sentence, and I will start a squad for you to watch.

- role: advisor
  turns:
    - thinking: “{task}” sounds like work for a squad. I'll pass it on in full.
      calls:
        - start_squad: {task: "{task}", squad: standard}
    - text: I have started the standard squad; open its card to watch each member. The model is **scripted**, so you will see how a squad works and not a real answer.

- role: organizer
  turns:
    - thinking: |-
        The task is “{task}”.

        I am a script, so I'll plan as for a typical piece of research: evidence, analysis and a technical check side by side, then a draft and a review.
      calls:
        - submit_plan:
            steps:
              - {id: sources, role: searcher, title: Look for sources, instructions: Begin with the workspace.}
              - {id: analysis, role: analyst, title: Break the question down, instructions: Delegate what is separate.}
              - {id: check, role: engineer, title: Try it in code, instructions: Run a small check.}
              - {id: draft, role: writer, title: Draft the report, instructions: Keep it short., needs: [sources, analysis, check]}
              - {id: review, role: reviewer, title: Review the draft, instructions: Check that it claims only what was done., needs: [draft]}
    - text: I am the demo's scripted model, and have no plan for this squad.

- role: searcher
  turns:
    - &guess
      thinking: Someone may have left notes on “{task}”. I'll try the obvious name; if the call fails, its error comes back to me and shows in red.
      calls:
        - read_file: {path: research/background-notes.md}
    - &look
      thinking: Better to look than to guess. Let me list what the workspace holds.
      calls:
        - list_files: {}
    - thinking: A real model would now open the files that matter, then search the web, and quote what it found. A script cannot read, so I won't claim to have.
      text: |-
        ## Sources

        I guessed at a notes file and then listed the workspace. Open the two tool calls to see what really came back.

        **Not searched:** the web, and the contents of any attached file.

- role: analyst
  turns:
    - &delegate
      thinking: Taking stock of the files is a job of its own. A sub-agent can do it, with fewer tools than I have, and report back.
      calls:
        - delegate: {name: Take stock of the files, role: scout, tools: [list_files], task: List the workspace and report back.}
    - thinking: The sub-agent is done, and its tokens count towards mine. Now the questions that any answer would have to settle.
      text: |-
        ## Questions to settle

        | Question | Who would answer it |
        |---|---|
        | What is already known? | Searcher |
        | Which options are there, and what does each cost? | Analyst |
        | Does it work when tried? | Engineer |

- role: sub-agent
  turns:
    - thinking: I was given one tool and one job, and see nothing of my parent's conversation.
      calls:
        - list_files: {}
    - thinking: The listing is in. My last message goes back to my parent as the result of its call.
      text: I listed the workspace; my tool call has the result. Being scripted, I can draw no conclusion from it.

- role: engineer
  requires: shell
  turns:
    - &write
      thinking: A small program beats an estimate. I'll save it, so that anyone can run it again.
      calls:
        - write_file:
            path: demo-check.sh
            content: |
              #!/bin/bash
              for step in 1 2 3 4 5 6 7 8; do
                printf 'step %d of 8 \e[32mdone\e[0m\n' "$step"
                sleep 0.7
              done
    - &launch
      thinking: It takes a few seconds, so it goes in the background. You can watch it in the task list without taking a byte from me.
      calls:
        - shell: {command: bash demo-check.sh, background: true}
    - &await
      thinking: Now to wait for its end, and read what it printed.
      calls:
        - task_output: {wait_seconds: 20}
    - text: |-
        I wrote a script that counts to eight, and ran it in the sandbox as a background task:

        ```sh
        bash demo-check.sh
        ```

- role: engineer
  turns:
    - *write
    - text: |-
        I wrote a script that counts to eight. It is **untested**: this server has no sandbox, so running it would need your approval.

        ```sh
        bash demo-check.sh
        ```

- role: writer
  turns:
    - thinking: I have three outputs, and none of them answers the task. The draft must say that first, and then what was really done.
      text: |-
        # Draft

        The model is scripted, so there is no answer to “{task}”.

        - The searcher looked through the workspace.
        - The analyst had a sub-agent take stock.
        - The engineer wrote a script.

- role: reviewer
  turns:
    - thinking: The draft says that a script was written. I'll check that, and not take the writer's word.
      calls:
        - read_file: {path: demo-check.sh}
    - text: "**Accepted.** The draft claims no more than the tool calls show. Had it misled the reader, I could have sent it back."

- role: leader
  turns:
    - thinking: The honest answer is that a script cannot give one. The useful answer is how to connect a model that can.
      text: &answer |-
        # This answer is scripted

        You asked: “{task}”

        The demo's model cannot understand that. Everything around it is real: the agent loop, the tool calls and their results, and the log that this page replays.

        | To see | Do this |
        |---|---|
        | A member's thinking | Open a thinking block |
        | What a tool was given and returned | Open its call |
        | Any earlier moment | Drag along the timeline |

        ## Get a real answer

        Start the server without `--demo`, with any OpenAI-compatible endpoint:

        ```sh
        export OPENAI_BASE_URL=https://api.deepseek.com
        export OPENAI_API_KEY=your-key
        export SQUADWATCH_MODEL=deepseek-v4-flash
        squadwatch doctor && squadwatch serve
        ```

- role: coder
  turns:
    - *look
    - *delegate
    - *write
    - *launch
    - *await
    - thinking: A real model would have changed the code and run its tests. I have only added demo-check.sh, and should say what I am.
      text: *answer

- role: researcher
  turns:
    - *guess
    - *look
    - thinking: A real model would read on, and cite each page that it opened. I have opened no source, so I'll cite none.
      text: *answer

- role: assistant
  turns:
    - *look
    - thinking: I cannot solve “{task}”, but I can show a tool at work by writing it down.
      calls:
        - write_file: {path: demo-task.md, content: "# Task\n\n{task}\n"}
    - thinking: Saved. Now to say plainly what I am.
      text: *answer

# Any other role, in a squad of your own.
- turns:
    - *look
    - thinking: The script has no part for my role, and I should say so.
      text: *answer
