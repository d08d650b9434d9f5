"""Which files belong to which model and job. Read the modules in this order.

layout     what a path says: the model's folder, and clues to the job and worker
outputs    the types: an Output is what one process wrote, and a Job is its outputs
chains     a model's records are put in order as outputs
evidence   whether two outputs are of the same car, and whether metrics describe one
jobs       the rules that put each output into a job
names      what each job and its model are called
restarts   files that an earlier job left in a job's folders
"""
