"""Which files belong to which model and job. Read the modules in this order.

layout     what one path suggests: the job, the worker and the iteration
folders    a source's files are split into folders that look like models
outputs    the types: a ProcessOutput is what one process wrote, and a Job is its outputs
chains     a folder's records are put in order as outputs
evidence   whether two outputs are of the same car, and whether metrics describe one
jobs       the rules that put each output into a job
models     the rules that join folders into one model, whose jobs are then grouped afresh
names      what each job is called
restarts   files that an earlier job left in a job's folders

Their callers are in loading/: discovery finds a source's models, survey lists a model's jobs from
as few files as it can, and catalogue groups the files of a model once they are all read.
"""
